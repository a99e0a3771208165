//! Reads a subject file.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    ffi::OsString,
    path::{self, Path},
};

use serde::{Deserialize, de::IgnoredAny};
use toml::{Spanned, Value};

use super::{KnownFailing, Pattern, Subject, Template, program};
use crate::{
    Broker,
    clause::Clause,
    input::{InputError, Source},
    policy::{Policy, Timeouts},
};

const FORMAT: i64 = 1;

/// Read on its own first, so that a later format is reported as that, and not as its unknown keys.
#[derive(Deserialize)]
struct Versioned {
    format: Option<Spanned<i64>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SubjectFile {
    #[serde(rename = "format")]
    _format: Option<IgnoredAny>,
    name: Spanned<String>,
    command: Spanned<Vec<String>>,
    brokers: Spanned<Vec<Broker>>,
    #[serde(default)]
    unsupported: Vec<Spanned<Clause>>,
    #[serde(default)]
    known_failing: Vec<Spanned<String>>,
    #[serde(default)]
    env: BTreeMap<String, Spanned<Value>>,
    #[serde(default)]
    policy: Policy,
    #[serde(default)]
    timeouts: Timeouts,
}

pub(super) fn read(path: &Path) -> Result<Subject, InputError> {
    let source = Source::read(path)?;
    let mut folder =
        path::absolute(path).map_err(|cause| InputError::Unreadable { file: source.file.clone(), cause })?;
    folder.pop();
    parse(source, &folder)
}

fn parse(source: Source, folder: &Path) -> Result<Subject, InputError> {
    if let Some(format) = source.parse::<Versioned>()?.format.filter(|format| *format.get_ref() != FORMAT) {
        let cause = format!("this version of Ackid reads format {FORMAT}, not {format}: upgrade Ackid, or correct it");
        return Err(source.invalid(format.span().start, cause));
    }
    let file: SubjectFile = source.parse()?;
    if file.name.get_ref().trim().is_empty() {
        return Err(source.invalid(file.name.span().start, "the name is empty: reports call the subject by it"));
    }
    if file.brokers.get_ref().is_empty() {
        return Err(
            source.invalid(file.brokers.span().start, "no broker is claimed: write \"kafka\", \"nats\" or both")
        );
    }
    let unsupported = file.unsupported.iter().map(|clause| waiver(&source, clause));
    let unsupported = unsupported.collect::<Result<BTreeSet<_>, _>>()?;
    let own_variables = file.env.iter().map(|(name, value)| variable(&source, name, value));
    let own_variables = own_variables.collect::<Result<Vec<_>, _>>()?;
    let patterns = file.known_failing.iter().map(|text| {
        let byte = text.span().start;
        Ok((byte, Pattern::new(text.get_ref()).map_err(|error| source.invalid(byte, error.to_string()))?))
    });
    let patterns = patterns.collect::<Result<_, InputError>>()?;

    let bad_command = |cause: String| source.invalid(file.command.span().start, cause);
    if file.command.get_ref().iter().any(|word| word.contains('\0')) {
        return Err(bad_command("a command cannot hold a NUL character".to_owned()));
    }
    let own_path = own_variables.iter().find(|(name, _)| name == "PATH");
    let own_path = own_path.and_then(|(_, value)| value.expand(&|name| env::var(name).ok()));
    let path = own_path.map(OsString::from).or_else(|| env::var_os("PATH"));
    let mut words = file.command.get_ref().iter().map(OsString::from);
    let program = program::find(&words.next().unwrap_or_default(), folder, path);

    Ok(Subject {
        program: program.map_err(|error| bad_command(error.to_string()))?,
        arguments: words.collect(),
        name: file.name.into_inner(),
        folder: folder.to_owned(),
        brokers: file.brokers.into_inner(),
        unsupported,
        policy: file.policy,
        timeouts: file.timeouts,
        is_reference: false,
        own_variables,
        known_failing: Some(KnownFailing { source, patterns }),
    })
}

fn waiver(source: &Source, clause: &Spanned<Clause>) -> Result<Clause, InputError> {
    if clause.get_ref().is_core() {
        return Err(source.invalid(clause.span().start, format!("{clause} is a core clause: no subject may waive it")));
    }
    Ok(*clause.get_ref())
}

fn variable(source: &Source, name: &str, value: &Spanned<Value>) -> Result<(String, Template), InputError> {
    let invalid = |cause: &str| source.invalid(value.span().start, format!("variable {name:?}: {cause}"));
    let text = match value.get_ref() {
        Value::String(text) => text.as_str(),
        Value::Array(_) | Value::Table(_) => return Err(invalid("write a string, and quote a name that has dots")),
        // As written, so that version 3.10 does not become 3.1.
        _ => source.text.get(value.span()).unwrap_or_default(),
    };
    if name.is_empty() || name.contains(['=', '\0']) || text.contains('\0') {
        return Err(invalid("a name cannot be empty or hold `=`, and neither name nor value can hold a NUL character"));
    }
    Ok((name.to_owned(), text.parse::<Template>().map_err(|error| invalid(&error.to_string()))?))
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::PermissionsExt, time::Duration};

    use super::*;

    fn subject(folder: &Path, text: &str) -> Subject {
        parse(Source { file: "subject.toml".to_owned(), text: text.to_owned() }, folder).unwrap()
    }

    #[test]
    fn reads_every_key_from_a_windows_file() {
        let text = r#"format = 1
            name = "payments"
            command = ["sh", "consumer.sh"]
            brokers = ["Kafka"]
            unsupported = ["retry.jitter"]
            known_failing = ["kafka/auth/*"]
            [env]
            BOOTSTRAP = "${ACKID_SERVERS}"
            LOGIN = "${ACKID_USERNAME}"
            PACKAGE = "${CARGO_PKG_NAME}"
            VERSION = 3.10
            [policy]
            attempts = 5
            [timeouts]
            startup = "60s"
        "#;
        let subject = subject(Path::new("/"), &format!("\u{feff}{}", text.replace('\n', "\r\n")));
        assert_eq!((subject.name.as_str(), &subject.brokers[..]), ("payments", &[Broker::Kafka][..]));
        assert_eq!(subject.arguments, ["consumer.sh"]);
        assert_eq!(subject.unsupported, [Clause::Jitter].into());
        assert_eq!((subject.policy.attempts, subject.timeouts.startup), (Some(5), Duration::from_secs(60)));
        assert!(subject.is_known_failing("kafka/auth/revoked") && !subject.is_known_failing("nats/auth/revoked"));
        let environment = subject.environment(vec![("ACKID_SERVERS", "a:1".to_owned())]);
        assert_eq!(
            environment.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>(),
            ["ACKID_SERVERS=a:1", "BOOTSTRAP=a:1", "PACKAGE=ackid-harness", "VERSION=3.10"]
        );
    }

    #[test]
    fn finds_the_program_beside_the_file_or_on_its_own_path() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("café crème");
        fs::create_dir_all(folder.join("bin")).unwrap();
        for program in ["beside", "bin/sh"] {
            fs::write(folder.join(program), "").unwrap();
            fs::set_permissions(folder.join(program), fs::Permissions::from_mode(0o755)).unwrap();
        }
        let found = |rest: &str| subject(&folder, &format!("name = 'a'\nbrokers = ['nats']\n{rest}")).program;
        assert_eq!(found("command = ['./beside']"), folder.join("beside"));
        assert_eq!(found("command = ['beside']"), folder.join("beside"));
        assert_eq!(found("command = ['sh']\nenv.PATH = 'bin:${PATH}'"), folder.join("bin/sh"));
        assert!(!found("command = ['sh']").starts_with(&folder));
    }
}
