//! Subject files, as people write them.

use std::{fs, os::unix::fs::PermissionsExt, path::Path, time::Duration};

use super::{file::parse, *};
use crate::{
    input::{InputError, Source},
    model::{Broker, Clause},
};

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
    assert_eq!(subject.command.arguments, ["consumer.sh"]);
    assert_eq!(subject.unsupported, [Clause::Jitter].into());
    assert_eq!((subject.policy.attempts, subject.timeouts.startup), (Some(5), Duration::from_secs(60)));
    assert!(
        subject.known_failing.entries[0].pattern.matches("kafka/auth/revoked")
            && !subject.known_failing.entries[0].pattern.matches("nats/auth/revoked")
    );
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
    let found = |rest: &str| subject(&folder, &format!("name = 'a'\nbrokers = ['nats']\n{rest}")).command.program;
    assert_eq!(found("command = ['./beside']"), folder.join("beside"));
    assert_eq!(found("command = ['beside']"), folder.join("beside"));
    assert_eq!(found("command = ['sh']\nenv.PATH = 'bin:${PATH}'"), folder.join("bin/sh"));
    assert!(!found("command = ['sh']").starts_with(&folder));
}

fn try_service(more: &str) -> Result<Subject, InputError> {
    let text = format!("name = 'a'\ncommand = ['sh']\nbrokers = ['kafka', 'nats']\n{more}");
    parse(Source { file: "subject.toml".to_owned(), text }, Path::new("/"))
}

#[test]
fn a_deployment_that_cannot_work_is_refused_with_its_line() {
    for (more, cause) in [
        ("[names]\nsource = 'a b'", "is not a name"),
        ("[names]\ndead_letter = 'a..b'", "is not a name"),
        ("[names]\ngroup = 'a.b'", "cannot have a dot"),
        ("[names]\nsource = 'a'\ndead_letter = 'a'", "different names"),
        ("[names]\nsubject_prefix = 'a'\ndead_letter = 'a.dead'", "longer subject_prefix"),
        ("message.body = '{}'", "needs ${id}"),
        ("names.source = []", "write from 1 to 32"),
        ("names.source = ['a', 'b c']", "is not a name"),
        ("names = { source = ['a', 'b'], retry = 'b' }", "stands twice"),
        ("names = { source = ['a', 'b'], subjects = 'a.>' }", "one entry of `subjects` each"),
        ("names.subjects = ['a.*.paid', 'a.b.>']", "would capture"),
        ("names.subjects = 'a.>.b'", "is not a subject"),
        ("names.queue_group = 'workers'", "needs `deliver_subject`"),
        ("names.retry = 'later'\npolicy.dead_letter = false", "must end somewhere"),
        ("message.body_file = 'order.bin'", "go together"),
        ("message = { body_file = 'no-such-file', sample_id = 'a' }", "no-such-file: No such file"),
        ("handler.retryable = [{ status = 429 }, { status = 422 }]", "answers are the same"),
        ("handler.permanent = [{ status = 99 }]", "not an HTTP status"),
        ("login.kafka = 'gssapi'", "expected one of"),
        ("message.body = '${padding}${id}'", "before ${padding}"),
        ("message.body = '${id} ${ID}'", "no other placeholders"),
        ("message.headers.user = 'a b'", "cannot name an HTTP header"),
        ("message.headers.user = 'Tenant-Id'", "two headers"),
        ("handler.route = 'orders'", "is not a route"),
        ("handler.route = 'POST /orders/{id}'", "is not a route"),
        ("handler.ok.status = 99", "not an HTTP status"),
        ("handler.retryable.status = 200", "answers are the same"),
        ("handler.ok = { status = 200, content_type = \"a\\nb\" }", "not a content type"),
        ("advertised_host = 'http://a'", "is not a host"),
        ("listen_on = '10.0.0.1'", "advertised_host"),
        ("stop = ['no-such-program']", "was not found"),
        ("pause = ['sh']", "both or neither"),
    ] {
        let message = try_service(more).unwrap_err().to_string();
        assert!(message.starts_with("subject.toml:4: ") && message.contains(cause), "{more}: {message}");
    }
}

#[test]
fn a_fixed_destination_is_always_there() {
    assert_eq!(try_service("names.dead_letter = 'dead'").unwrap().policy.dead_letter, Some(true));
    assert_eq!(try_service("names.group = 'billing'").unwrap().policy.dead_letter, None);
}

#[test]
fn only_variables_of_ackid_that_are_set_are_filled_into_a_command() {
    let subject = try_service("kill = ['sh', 'a-${ACKID_PROCESS}', '${HOME} ${ACKID_PASSWORD}']").unwrap();
    let environment = [("ACKID_PROCESS", "p"), ("HOME", "/h")].map(|(name, value)| (name.into(), value.into()));
    let kill = subject.deployment.controls.kill.unwrap();
    assert_eq!(kill.arguments(&environment), ["a-p", "${HOME} ${ACKID_PASSWORD}"]);
}

#[test]
fn listeners_leave_loopback_only_for_an_address_that_the_file_names() {
    let interface = |more| try_service(more).unwrap().deployment.reach.interface.to_string();
    assert_eq!(interface("advertised_host = 'host.docker.internal'"), "127.0.0.1");
    assert_eq!(interface("advertised_host = '172.17.0.1'"), "172.17.0.1");
    assert_eq!(interface("advertised_host = 'gateway'\nlisten_on = '10.88.0.1'"), "10.88.0.1");
}

#[test]
fn a_variable_that_can_never_be_set_is_refused_with_the_nearest_name() {
    for (more, cause) in [
        ("env.A = '${ACKID_SERVER}'", "did you mean ${ACKID_SERVERS}?"),
        ("env.A = '${ACKID_SERVER:-localhost:9092}'", "did you mean ${ACKID_SERVERS}?"),
        ("env.A = '${B:-${ACKID_USER}}'", "did you mean ${ACKID_USERNAME}?"),
        ("env.A = '${AKCID_GROUP}'", "did you mean ${ACKID_GROUP}?"),
        ("env.A = '${ackid_source}'", "did you mean ${ACKID_SOURCE}?"),
        ("env.A = '${ACKID_ACK_WAIT}'", "did you mean ${ACKID_ACK_WAIT_MS}?"),
        ("env.A = '$ACKID_SERVERS'", "write ${ACKID_SERVERS}"),
        ("env = { A = '${B}', B = '${ACKID_SERVERS}' }", "one entry cannot use another"),
        ("kill = ['sh', '--name=${ACKID_PROCES}']", "did you mean ${ACKID_PROCESS}?"),
    ] {
        let message = try_service(more).unwrap_err().to_string();
        assert!(message.starts_with("subject.toml:4: ") && message.contains(cause), "{more}: {message}");
    }
    try_service("stop = ['sh', '${ACKID_OWN} ${x}']\nenv = { ACKID_OWN = '${MAYBE}', TLS = '$${ACKID_X}' }").unwrap();
}

#[test]
fn a_subject_key_below_env_is_refused() {
    for (key, place) in [
        ("tls = 'supported'", "above the first table"),
        ("unsupported = ['retry.jitter']", "above the first table"),
        ("attempts = 5", "under [policy]"),
        ("startup = '1m'", "under [timeouts]"),
    ] {
        let message = try_service(&format!("[env]\n{key}")).unwrap_err().to_string();
        assert!(message.starts_with("subject.toml:5: ") && message.contains(place), "{message}");
    }
    let text = "name = 'a'\ncommand = ['sh']\n[env]\nbrokers = ['nats']".to_owned();
    let message = parse(Source { file: "subject.toml".to_owned(), text }, Path::new("/")).unwrap_err().to_string();
    assert!(message.contains("`brokers` is a key of the subject file"), "{message}");
}
