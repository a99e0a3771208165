//! The consumer under test: how to start it, and what it claims.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    path::PathBuf,
};

use super::{
    downstreams::Downstreams,
    habits::Habits,
    handler::HandlerTable,
    invocation::{Controls, Invocation},
    known::KnownFailing,
    login::Logins,
    message::{LetterFormat, MessageShape},
    names::FixedNames,
    program,
    reach::Reach,
    template::Template,
    tls::Tls,
    variables::VARIABLES,
};
use crate::model::{Broker, Clause, Policy, Timeouts};

/// The consumer under test: how to start it, and what it claims.
#[derive(Clone, Debug)]
pub struct Subject {
    pub(crate) name: String,
    pub(crate) command: Invocation,
    pub(crate) folder: PathBuf,
    pub(crate) brokers: Vec<Broker>,
    pub(crate) unsupported: BTreeSet<Clause>,
    pub(crate) policy: Policy,
    pub(crate) timeouts: Timeouts,
    pub(crate) tls: Option<Tls>,
    pub(crate) is_reference: bool,
    pub(crate) deployment: Deployment,
    /// As a survey has found them.
    pub(crate) habits: BTreeMap<Broker, Habits>,
    pub(super) own_variables: Vec<(String, Template)>,
    pub(crate) known_failing: KnownFailing,
}

/// What sets a service as it is deployed apart from a consumer that was written for Ackid.
#[derive(Clone, Debug, Default)]
pub(crate) struct Deployment {
    pub(crate) supervised: bool,
    pub(crate) precreated_durable: bool,
    pub(crate) controls: Controls,
    pub(crate) reach: Reach,
    pub(crate) names: FixedNames,
    pub(crate) message: MessageShape,
    pub(crate) handler: HandlerTable,
    pub(crate) downstreams: Downstreams,
    pub(crate) letters: LetterFormat,
    pub(crate) logins: Logins,
}

/// Why a subject cannot be used. The message names the cause, and the file and line if there is one.
#[derive(thiserror::Error)]
#[error("{0}")]
pub struct SubjectError(pub(super) String);

// `main` and `unwrap` show errors through `Debug`.
impl std::fmt::Debug for SubjectError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl Subject {
    /// A subject that claims every clause on these brokers, without TLS, and takes its settings from the `ACKID_` variables.
    ///
    /// `command` is the program followed by its arguments. It will run in the current folder.
    pub fn command(
        name: &str,
        brokers: &[Broker],
        command: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Result<Self, SubjectError> {
        if brokers.is_empty() {
            return Err(SubjectError(format!("subject {name:?} claims no broker: name at least one")));
        }
        let folder = std::env::current_dir()
            .map_err(|cause| SubjectError(format!("the current folder cannot be used: {cause}")))?;
        let mut words = command.into_iter().map(Into::into);
        let program = program::find(&words.next().unwrap_or_default(), &folder, std::env::var_os("PATH"))
            .map_err(|error| SubjectError(error.to_string()))?;
        Ok(Self {
            name: name.to_owned(),
            command: Invocation { program, arguments: words.collect() },
            folder,
            brokers: brokers.to_vec(),
            unsupported: BTreeSet::new(),
            policy: Policy::default(),
            timeouts: Timeouts::default(),
            tls: None,
            is_reference: false,
            deployment: Deployment::default(),
            habits: BTreeMap::new(),
            own_variables: Vec::new(),
            known_failing: KnownFailing::default(),
        })
    }

    pub(crate) fn habits(&self, broker: Broker) -> Habits {
        self.habits.get(&broker).copied().unwrap_or_default()
    }

    /// Whether it gets a dead-letter destination where no scenario decides that.
    pub(crate) fn claims_destination(&self) -> bool {
        self.policy.dead_letter != Some(false) && !self.unsupported.contains(&Clause::Routed)
    }

    /// The `ACKID_` variables, followed by the subject's own.
    pub(crate) fn environment(&self, variables: Vec<(&'static str, String)>) -> Vec<(String, String)> {
        let look_up = |wanted: &str| match variables.iter().find(|(name, _)| *name == wanted) {
            Some((_, value)) => Some(value.clone()),
            None if VARIABLES.contains(&wanted) => None,
            None => std::env::var(wanted).ok(),
        };
        let own = self.own_variables.iter().filter_map(|(name, value)| Some((name.clone(), value.expand(&look_up)?)));
        variables.iter().map(|(name, value)| ((*name).to_owned(), value.clone())).chain(own).collect()
    }

    /// What a subject must not inherit where `environment` leaves it out, such as the password of a real broker.
    pub(crate) fn uninherited(&self) -> impl Iterator<Item = &str> {
        let uses_ackid = |value: &Template| value.names().iter().any(|name| VARIABLES.contains(name));
        let own = self.own_variables.iter().filter(move |(_, value)| uses_ackid(value));
        VARIABLES.into_iter().chain(own.map(|(name, _)| name.as_str()))
    }
}
