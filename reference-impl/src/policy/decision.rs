//! The step that follows a failed call, for each broker. An ok call is always settled.

use std::time::Duration;

use super::Backoff;
use crate::Failure;

/// What Kafka does with a message that used up its attempts, when there is no dead-letter topic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// Never commit past it: fetch it again later, and block its partition meanwhile.
    #[default]
    Strict,
    /// Commit past it.
    Loose,
}

/// In-process retries for Kafka.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct KafkaPolicy {
    /// Default strict.
    pub mode: Mode,
    /// Calls per delivery, the first included. Values above [`Self::MAX_ATTEMPTS`] count as that. Default 3.
    pub attempts: u32,
    /// The gaps between those calls.
    pub backoff: Backoff,
}

/// What to do with a Kafka message whose call failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum KafkaStep {
    /// Call again after this long.
    Retry(Duration),
    /// Store a dead letter, then commit.
    DeadLetter,
    /// Commit, and so drop it.
    Commit,
    /// Leave it uncommitted and fetch it again later.
    Rewind,
}

impl Default for KafkaPolicy {
    fn default() -> Self {
        Self { mode: Mode::default(), attempts: 3, backoff: Backoff::default() }
    }
}

impl KafkaPolicy {
    /// The most calls per delivery, since a partition waits while one of its messages is retried.
    pub const MAX_ATTEMPTS: u32 = 10;

    /// The step after call number `attempt` ended in `failure`. `roll` is passed to [`Backoff::gap`].
    pub fn after(&self, failure: &Failure, attempt: u32, has_destination: bool, roll: f64) -> KafkaStep {
        if failure.is_retryable() && attempt < self.attempts.min(Self::MAX_ATTEMPTS) {
            KafkaStep::Retry(self.backoff.gap(attempt, roll))
        } else if has_destination {
            KafkaStep::DeadLetter
        } else if failure.is_retryable() && self.mode == Mode::Strict {
            KafkaStep::Rewind
        } else {
            KafkaStep::Commit
        }
    }
}

/// Redelivery by the NATS server.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct NatsPolicy {
    /// Deliveries per message, the first included. Default 3.
    pub max_deliver: u32,
    /// How long the server waits for a sign of life before it delivers again. Default 30 s.
    pub ack_wait: Duration,
    /// When set, a retryable failure sends a nak with this delay. By default it waits out `ack_wait`.
    pub backoff: Option<Backoff>,
}

/// What to do with a NATS message whose call failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NatsStep {
    /// Send nothing: the server delivers it again after AckWait, or stops at MaxDeliver.
    Leave,
    /// Ask for another delivery after this long.
    Nak(Duration),
    /// Store a dead letter, then terminate it.
    DeadLetter,
    /// Terminate it, and so drop it.
    Terminate,
}

impl Default for NatsPolicy {
    fn default() -> Self {
        Self { max_deliver: 3, ack_wait: Duration::from_secs(30), backoff: None }
    }
}

impl NatsPolicy {
    /// The step after delivery number `delivery` ended in `failure`. `roll` is passed to [`Backoff::gap`].
    pub fn after(&self, failure: &Failure, delivery: u32, has_destination: bool, roll: f64) -> NatsStep {
        if failure.is_retryable() && delivery < self.max_deliver {
            self.backoff.map_or(NatsStep::Leave, |backoff| NatsStep::Nak(backoff.gap(delivery, roll)))
        } else if has_destination {
            NatsStep::DeadLetter
        } else if failure.is_retryable() {
            NatsStep::Leave
        } else {
            NatsStep::Terminate
        }
    }
}
