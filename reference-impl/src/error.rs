//! Why a consumer or a publisher gave up.

use crate::Origin;
use crate::kafka::PollError;

/// An error that the library does not recover from by itself.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is out of range, or the client library refused it.
    #[error("the setting `{name}` is invalid: {problem}")]
    Setting {
        /// The field or librdkafka property.
        name: String,
        /// What is wrong with it.
        problem: String,
    },
    /// The client could not be created.
    #[error("cannot create the client, check its settings: {0}")]
    Client(String),
    /// The broker refused the credentials, the mechanism or the client certificate, or its own certificate is not
    /// trusted. Trying again would not help, and could lock the account.
    #[error("the login was rejected, correct it and restart: {0}")]
    LoginRejected(String),
    /// The poll-error strategy chose to stop.
    #[error("the poll-error strategy stopped the consumer: {0}")]
    Stopped(PollError),
    /// The broker did not confirm a write. It may still have been stored.
    #[error("the write to `{destination}` was not confirmed: {reason}")]
    Unconfirmed {
        /// The topic or subject.
        destination: String,
        /// What the client reported.
        reason: String,
    },
    /// The broker takes this message's dead letter in no form. The message is not settled.
    #[error("the dead letter of {origin} can never be stored in `{destination}`: {limit}; lift that limit and restart")]
    Unstorable {
        /// The message.
        origin: Origin,
        /// The topic or subject.
        destination: String,
        /// The limit that it breaks.
        limit: String,
    },
    /// The NATS durable cannot be made, or is set up so that messages would be lost or never arrive.
    #[error("the durable `{name}` cannot be used: {problem}")]
    Durable {
        /// The durable.
        name: String,
        /// What is wrong, and what to change.
        problem: String,
    },
}

/// Refuses the setting `name` unless `valid`.
pub(crate) fn require(valid: bool, name: &str, problem: &str) -> Result<(), Error> {
    if valid { Ok(()) } else { Err(Error::Setting { name: name.into(), problem: problem.into() }) }
}

/// Refuses a timeout so short that it would spin, or so long that it could overflow a deadline.
pub(crate) fn require_timeout(timeout: std::time::Duration, name: &str) -> Result<(), Error> {
    require((1..=86_400_000).contains(&timeout.as_millis()), name, "it must be between 1 ms and 24 h")
}
