//! The traits of a service that some scenarios are there to test.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    model::{Broker, Downstream, LoginMethod},
    subject::{LetterFormat, Subject},
};

/// A scenario with one of these is no part of the suite of a subject that lacks it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Need {
    Sources,
    RetryTopics,
    Batches,
    Envelope,
    /// The steps are played once for each answer of the longer list.
    Answers,
    Postgres,
    /// PostgreSQL or a store.
    Datastore,
    /// An output, and no table beside it.
    Output,
    /// A table and an output.
    Outbox,
    Certificate,
    Token,
    Credentials,
    #[serde(rename = "scram-sha-512")]
    ScramSha512,
    Plain,
}

impl Need {
    pub(super) fn exists_on(self, broker: Broker) -> bool {
        match self {
            Self::ScramSha512 | Self::Plain => broker == Broker::Kafka,
            Self::Token | Self::Credentials => broker == Broker::Nats,
            _ => true,
        }
    }

    pub(super) fn login(self) -> Option<LoginMethod> {
        match self {
            Self::Token => Some(LoginMethod::Token),
            Self::Credentials => Some(LoginMethod::Credentials),
            Self::ScramSha512 => Some(LoginMethod::ScramSha512),
            Self::Plain => Some(LoginMethod::Plain),
            _ => None,
        }
    }

    /// Why the subject lacks it, if it does. The reference consumer takes sources and logins as they are given.
    pub(crate) fn lacked_by(self, subject: &Subject, broker: Broker) -> Option<String> {
        let (service, is_reference) = (&subject.deployment, subject.is_reference);
        let feeds = service.names.feeds(broker).len();
        let claims = service.downstreams.claims();
        let (has, key) = match self {
            Self::Postgres => (claims.has(Downstream::Postgres), "[postgres]"),
            Self::Datastore => (claims.main().is_tapped(), "[postgres] or [store]"),
            Self::Output => (claims.main() == Downstream::Output, "[output] without [postgres]"),
            Self::Outbox => (claims.are_paired(), "[postgres] and [output]"),
            Self::Sources => (is_reference || feeds > 1, "several sources under [names]"),
            Self::RetryTopics => (!service.names.retry.is_empty(), "`retry` under [names]"),
            Self::Batches => {
                (service.handler.batch || claims.has(Downstream::Postgres), "`batch = true` under [handler]")
            }
            Self::Envelope => (service.letters == LetterFormat::Envelope, "an envelope under [dead_letter]"),
            Self::Answers => (service.handler.turns() > 1, "a list of answers under [handler]"),
            Self::Certificate => (is_reference || service.logins.certificate, "`certificate = true` under [login]"),
            login => (is_reference || service.logins.method(broker) == login.login(), "that method under [login]"),
        };
        (!has).then(|| format!("it is for a subject whose file has {key}"))
    }
}
