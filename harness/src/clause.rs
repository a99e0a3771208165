//! The clauses of the contract: their ids, where they apply and how a breach is usually mended.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::Broker;

const BOTH: &[Broker] = &Broker::ALL;
const KAFKA: &[Broker] = &[Broker::Kafka];
const NATS: &[Broker] = &[Broker::Nats];

macro_rules! clauses {
    ($($variant:ident $id:literal $brokers:ident $remedy:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub(crate) enum Clause {
            $(#[serde(rename = $id)] $variant,)*
        }

        impl Clause {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),*];

            pub(crate) fn id(self) -> &'static str {
                match self { $(Self::$variant => $id,)* }
            }

            pub(crate) fn applies_to(self, broker: Broker) -> bool {
                match self { $(Self::$variant => $brokers.contains(&broker),)* }
            }

            pub(crate) fn remedy(self) -> &'static str {
                match self { $(Self::$variant => $remedy,)* }
            }
        }
    };
}

clauses! {
    NoLoss "delivery.no-loss" BOTH "Settle a message only once it is handled, and never drop one that was fetched."
    Progress "delivery.progress" BOTH "Keep consuming after an error, and resume whatever was paused."
    NoRepeat "delivery.no-repeat" BOTH "Settle each success, and resume from where the broker says you stopped."
    Intact "delivery.intact" BOTH "Hand the handler the message's bytes as they came, without decoding and re-encoding."
    PermanentOnce "retry.permanent-once" BOTH "Look at the retryable flag before calling again."
    Attempts "retry.attempts" BOTH "Count attempts per message, the first one included, and stop at the limit."
    InProcess "retry.in-process" KAFKA "Retry from memory; do not seek back between attempts."
    Backoff "retry.backoff" BOTH "Wait min(backoff * factor^(n-1), max) after the nth failure, give or take the jitter."
    Jitter "retry.jitter" BOTH "Draw a fresh random factor for each gap, below as well as above 1."
    NotEarly "commit.not-early" BOTH "Turn automatic commits off, and settle only up to the first unresolved message."
    Eventually "commit.eventually" BOTH "Settle when idle too, and try again when a settlement is refused or lost."
    InRange "commit.in-range" KAFKA "Commit the last handled offset plus one, and nothing beyond."
    Monotonic "commit.monotonic" KAFKA "Keep one high-water mark per partition, and forget it when the partition is revoked."
    AfterExhaustion "redelivery.after-exhaustion" KAFKA "In strict mode leave a used-up message uncommitted, and start from the commit."
    AckWait "redelivery.ack-wait" NATS "Set AckWait on the consumer, and leave a retryable failure unanswered."
    MaxDeliver "redelivery.max-deliver" NATS "Set MaxDeliver on each durable from its own configuration."
    Routed "dead-letter.routed" BOTH "Dead-letter permanent and used-up messages, once, and nothing else."
    StoredFirst "dead-letter.stored-first" BOTH "Wait for the dead letter's acknowledgement before settling."
    LetterIntact "dead-letter.intact" BOTH "Copy the original bytes, key and headers; put the error in extra headers."
    Stranded "dead-letter.stranded" NATS "Subscribe to the MAX_DELIVERIES advisory and dead-letter what it names."
    PerKey "order.per-key" BOTH "Start a message only after the earlier ones of its key are resolved."
    Parallel "order.parallel" KAFKA "Share no lock between instances, and leave each its own partitions."
    Exclusive "group.exclusive" KAFKA "Stop all work on a partition, retries included, before giving it up."
    Recovers "reconnect.recovers" BOTH "Reconnect without limit after every error but a rejected login, and time out silent links."
    Paced "reconnect.paced" BOTH "Back off between connection attempts."
    Halts "auth.halts" BOTH "Treat a rejected login as fatal: close every client and stop."
    Context "context.preserved" BOTH "Read tenant, user and trace from each message, for each call, with no default."
    Bounded "back-pressure.bounded" BOTH "Limit calls in flight, and stop fetching while the handlers are busy."
    Drains "shutdown.drains" BOTH "On SIGTERM stop fetching, settle what is resolved, then exit."
}

impl Clause {
    /// No subject may waive a core clause.
    pub(crate) fn is_core(self) -> bool {
        matches!(self, Self::NoLoss | Self::Progress | Self::NotEarly | Self::Eventually)
    }
}

impl fmt::Display for Clause {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.id())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("unknown clause {0:?}; the clauses are {all}", all = Clause::ALL.iter().map(|clause| clause.id()).collect::<Vec<_>>().join(", "))]
pub(crate) struct UnknownClause(String);

impl FromStr for Clause {
    type Err = UnknownClause;

    fn from_str(id: &str) -> Result<Self, UnknownClause> {
        let known = Self::ALL.iter().copied().find(|clause| clause.id().eq_ignore_ascii_case(id.trim()));
        known.ok_or_else(|| UnknownClause(id.to_owned()))
    }
}

impl TryFrom<String> for Clause {
    type Error = UnknownClause;

    fn try_from(id: String) -> Result<Self, UnknownClause> {
        id.parse()
    }
}
