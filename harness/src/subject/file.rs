//! Reads a subject file.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    ffi::OsString,
    net::Ipv4Addr,
    path::{self, Path},
};

use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};
use toml::Spanned;

use super::{
    definition::{Deployment, Subject, SubjectError},
    downstreams::{Downstreams, Output, PostgresTable, StoreTable},
    env::Table,
    handler::HandlerTable,
    invocation::{Controls, Invocation},
    known::{KnownFailing, WrittenEntry},
    login::Logins,
    message::{DeadLetterTable, MessageTable},
    names::FixedNames,
    program,
    reach::Reach,
    tls::Tls,
    variables,
};
use crate::{
    input::{InputError, Source},
    model::{Broker, BrokerName, Clause, Policy, Scalar, Timeouts, schema_of},
};

const FORMAT: i64 = 1;

/// Read on its own first, so that a later format is reported as that, and not as its unknown keys.
#[derive(Deserialize)]
struct Versioned {
    format: Option<Spanned<i64>>,
}

/// Read next, so that a key below `[env]` is reported as that, and not as missing.
#[derive(Deserialize)]
struct Variables {
    #[serde(default)]
    env: Table,
}

type Words = Spanned<Vec<String>>;

/// The consumer that Ackid tests.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Ackid subject")]
pub(crate) struct SubjectFile {
    #[serde(rename = "format")]
    #[schemars(with = "Option<u32>", range(min = 1, max = 1))]
    _format: Option<IgnoredAny>,
    /// What reports call the consumer.
    #[schemars(with = "String")]
    name: Spanned<String>,
    /// The program and its arguments, run in this file's folder.
    #[schemars(with = "Vec<String>")]
    command: Words,
    #[schemars(with = "Vec<BrokerName>")]
    brokers: Spanned<Vec<Broker>>,
    /// Whether the consumer speaks TLS.
    tls: Option<Tls>,
    /// Clauses that the consumer does not claim.
    #[serde(default)]
    #[schemars(with = "Vec<Clause>")]
    unsupported: Vec<Spanned<Clause>>,
    /// Scenarios that are expected to fail.
    #[serde(default)]
    #[schemars(with = "Vec<WrittenEntry>")]
    known_failing: Vec<Spanned<toml::Value>>,
    /// More environment variables. Values may hold `${X}` and `${X:-default}`.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Scalar>")]
    env: Table,
    /// Settings that the consumer cannot change.
    #[serde(default)]
    policy: Policy,
    #[serde(default)]
    timeouts: Timeouts,
    /// The consumer exits on errors, and relies on being restarted.
    #[serde(default)]
    supervised: bool,
    /// NATS: Ackid creates the durable, and the consumer only binds to it.
    #[serde(default)]
    precreated_durable: bool,
    /// A command in place of SIGTERM.
    #[schemars(with = "Option<Vec<String>>")]
    stop: Option<Words>,
    /// A command in place of SIGKILL.
    #[schemars(with = "Option<Vec<String>>")]
    kill: Option<Words>,
    /// A command in place of SIGSTOP.
    #[schemars(with = "Option<Vec<String>>")]
    pause: Option<Words>,
    /// A command in place of SIGCONT.
    #[schemars(with = "Option<Vec<String>>")]
    resume: Option<Words>,
    /// The host at which the consumer reaches this machine.
    #[schemars(with = "Option<String>")]
    advertised_host: Option<Spanned<String>>,
    /// The address on which Ackid listens for the consumer.
    #[schemars(with = "Option<Ipv4Addr>")]
    listen_on: Option<Spanned<Ipv4Addr>>,
    #[schemars(with = "Option<FixedNames>")]
    names: Option<Spanned<FixedNames>>,
    #[schemars(with = "Option<MessageTable>")]
    message: Option<Spanned<MessageTable>>,
    #[serde(default)]
    dead_letter: DeadLetterTable,
    #[serde(default)]
    login: Logins,
    #[schemars(with = "Option<HandlerTable>")]
    handler: Option<Spanned<HandlerTable>>,
    #[schemars(with = "Option<PostgresTable>")]
    postgres: Option<Spanned<PostgresTable>>,
    #[schemars(with = "Option<Output>")]
    output: Option<Spanned<Output>>,
    #[schemars(with = "Option<StoreTable>")]
    store: Option<Spanned<StoreTable>>,
}

impl Subject {
    /// Reads a subject file. The command will run in that file's folder.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, SubjectError> {
        read(path.as_ref()).map_err(|error| SubjectError(error.to_string()))
    }
}

pub(crate) fn read(path: &Path) -> Result<Subject, InputError> {
    let source = Source::read(path)?;
    let mut folder =
        path::absolute(path).map_err(|cause| InputError::Unreadable { file: source.file.clone(), cause })?;
    folder.pop();
    parse(source, &folder)
}

/// The part of a subject's file that can be tried on a saved run, where its program need not be.
pub(crate) struct Waivers {
    pub(crate) unsupported: BTreeSet<Clause>,
    pub(crate) known_failing: KnownFailing,
}

impl Waivers {
    pub(crate) fn read(path: &Path) -> Result<Self, InputError> {
        let source = Source::read(path)?;
        Self::of(&source, &SubjectFile::parse(&source)?)
    }

    fn of(source: &Source, file: &SubjectFile) -> Result<Self, InputError> {
        Ok(Self {
            unsupported: file.unsupported.iter().map(|clause| waiver(source, clause)).collect::<Result<_, _>>()?,
            known_failing: KnownFailing::read(source, &file.known_failing)?,
        })
    }
}

pub(crate) fn parse(source: Source, folder: &Path) -> Result<Subject, InputError> {
    let file = SubjectFile::parse(&source)?;
    if file.name.get_ref().trim().is_empty() {
        return Err(source.invalid(file.name.span().start, "the name is empty: reports call the subject by it"));
    }
    if file.brokers.get_ref().is_empty() {
        return Err(
            source.invalid(file.brokers.span().start, "no broker is claimed: write \"kafka\", \"nats\" or both")
        );
    }
    let Waivers { unsupported, known_failing } = Waivers::of(&source, &file)?;
    let own_variables = super::env::read(&source, &file.env)?;

    let own_path = own_variables.iter().find(|(name, _)| name == "PATH");
    let own_path = own_path.and_then(|(_, value)| value.expand(&|name| env::var(name).ok()));
    let path = own_path.map(OsString::from).or_else(|| env::var_os("PATH"));
    let invocation = |words: &Words| {
        let used = words.get_ref().iter().flat_map(|word| variables::named_in(word));
        let checked = used.filter(|name| !file.env.contains_key(*name)).try_for_each(variables::check);
        checked.map_err(|misspelt| source.invalid(words.span().start, misspelt.to_string()))?;
        invocation(&source, words, folder, path.clone())
    };
    let deployment = file.deployment(&source, folder, &invocation)?;
    // A service with the name built in cannot be told that there is no destination.
    let names = &deployment.names;
    let dead_letter =
        file.policy.dead_letter.or((names.dead_letter.is_some() || !names.retry.is_empty()).then_some(true));
    if let Some(table) = file
        .names
        .filter(|_| !names.retry.is_empty() && dead_letter == Some(false) && !file.policy.is_loose(Broker::Kafka))
    {
        return Err(source.invalid(table.span().start, "a message must end somewhere after its last retry topic: name a dead_letter, or write mode = \"loose\" under [policy] if it is dropped"));
    }

    Ok(Subject {
        command: invocation(&file.command)?,
        name: file.name.into_inner(),
        folder: folder.to_owned(),
        brokers: file.brokers.into_inner(),
        unsupported,
        policy: Policy { dead_letter, ..file.policy },
        timeouts: file.timeouts,
        tls: if deployment.logins.certificate { Some(Tls::Required) } else { file.tls },
        habits: BTreeMap::new(),
        is_reference: false,
        deployment,
        own_variables,
        known_failing,
    })
}

impl SubjectFile {
    fn parse(source: &Source) -> Result<Self, InputError> {
        if let Some(format) = source.parse::<Versioned>()?.format.filter(|format| *format.get_ref() != FORMAT) {
            let cause =
                format!("this version of Ackid reads format {FORMAT}, not {format}: upgrade Ackid, or correct it");
            return Err(source.invalid(format.span().start, cause));
        }
        super::env::refuse_misplaced_keys::<Self>(source, &source.parse::<Variables>()?.env)?;
        source.parse_whole()
    }

    fn deployment(
        &self,
        source: &Source,
        folder: &Path,
        invocation: &dyn Fn(&Words) -> Result<Invocation, InputError>,
    ) -> Result<Deployment, InputError> {
        if let (Some(alone), None) | (None, Some(alone)) = (&self.pause, &self.resume) {
            return Err(source.invalid(alone.span().start, "`pause` and `resume` go together: write both or neither"));
        }
        let control = |words: &Option<Words>| words.as_ref().map(invocation).transpose();
        let reach = match (&self.advertised_host, &self.listen_on) {
            (Some(host), interface) => Reach::new(host.get_ref(), interface.as_ref().map(|ip| *ip.get_ref()))
                .map_err(|cause| source.invalid(host.span().start, cause))?,
            (None, Some(interface)) => {
                return Err(source.invalid(interface.span().start, "`listen_on` needs an advertised_host: add one"));
            }
            (None, None) => Reach::default(),
        };
        let names = table(source, &self.names, |names| {
            names.check(self.is_on_nats(), self.precreated_durable).map(|()| names)
        })?;
        Ok(Deployment {
            supervised: self.supervised,
            precreated_durable: self.precreated_durable,
            controls: Controls {
                stop: control(&self.stop)?,
                kill: control(&self.kill)?,
                pause: control(&self.pause)?,
                resume: control(&self.resume)?,
            },
            reach,
            downstreams: self.downstreams(source, folder, &names, invocation)?,
            names,
            message: table(source, &self.message, |message| message.shape(folder))?,
            handler: table(source, &self.handler, |handler| handler.check().map(|()| handler))?,
            letters: self.dead_letter.format,
            logins: self.login.clone(),
        })
    }

    fn downstreams(
        &self,
        source: &Source,
        folder: &Path,
        names: &FixedNames,
        invocation: &dyn Fn(&Words) -> Result<Invocation, InputError>,
    ) -> Result<Downstreams, InputError> {
        let list = self.store.as_ref().map(|store| invocation(store.get_ref().list())).transpose()?;
        let is_alone = self.postgres.is_none() && self.output.is_none();
        Ok(Downstreams {
            postgres: table(source, &self.postgres, |postgres| postgres.read(folder).map(Some))?,
            output: table(source, &self.output, |output| output.checked(names, self.is_on_nats()).map(Some))?,
            store: table(source, &self.store, |store| match list.filter(|_| is_alone) {
                Some(list) => store.read(list).map(Some),
                None => Err("[store] cannot stand beside [postgres] or [output]: give each a subject file".to_owned()),
            })?,
        })
    }

    fn is_on_nats(&self) -> bool {
        self.brokers.get_ref().contains(&Broker::Nats)
    }
}

fn invocation(source: &Source, words: &Words, folder: &Path, path: Option<OsString>) -> Result<Invocation, InputError> {
    let invalid = |cause: String| source.invalid(words.span().start, cause);
    if words.get_ref().iter().any(|word| word.contains('\0')) {
        return Err(invalid("a command cannot hold a NUL character".to_owned()));
    }
    let mut words = words.get_ref().iter().map(OsString::from);
    let program = program::find(&words.next().unwrap_or_default(), folder, path);
    Ok(Invocation { program: program.map_err(|error| invalid(error.to_string()))?, arguments: words.collect() })
}

fn waiver(source: &Source, clause: &Spanned<Clause>) -> Result<Clause, InputError> {
    if clause.get_ref().is_core() {
        return Err(source.invalid(clause.span().start, format!("{clause} is a core clause: no subject may waive it")));
    }
    Ok(*clause.get_ref())
}

/// The schema of a subject file.
pub fn subject_schema() -> String {
    schema_of::<SubjectFile>()
}

fn table<W: Clone, T: Default>(
    source: &Source,
    written: &Option<Spanned<W>>,
    read: impl FnOnce(W) -> Result<T, String>,
) -> Result<T, InputError> {
    let Some(written) = written else { return Ok(T::default()) };
    read(written.get_ref().clone()).map_err(|cause| source.invalid(written.span().start, cause))
}
