//! The clauses of the contract: their ids, their kinds and where they apply.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

use super::broker::{Broker, Semantics};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
    VariantArray,
)]
#[serde(try_from = "String", into = "&'static str")]
pub(crate) enum Clause {
    #[strum(to_string = "delivery.no-loss")]
    NoLoss,
    #[strum(to_string = "delivery.progress")]
    Progress,
    #[strum(to_string = "delivery.no-repeat")]
    NoRepeat,
    #[strum(to_string = "delivery.intact")]
    Intact,
    #[strum(to_string = "retry.permanent-once")]
    PermanentOnce,
    #[strum(to_string = "retry.attempts")]
    Attempts,
    #[strum(to_string = "retry.in-process")]
    InProcess,
    #[strum(to_string = "retry.backoff")]
    Backoff,
    #[strum(to_string = "retry.jitter")]
    Jitter,
    #[strum(to_string = "commit.not-early")]
    NotEarly,
    #[strum(to_string = "commit.eventually")]
    Eventually,
    #[strum(to_string = "commit.in-range")]
    InRange,
    #[strum(to_string = "commit.monotonic")]
    Monotonic,
    #[strum(to_string = "effect.once")]
    Once,
    #[strum(to_string = "effect.atomic")]
    Atomic,
    #[strum(to_string = "redelivery.after-exhaustion")]
    AfterExhaustion,
    #[strum(to_string = "redelivery.ack-wait")]
    AckWait,
    #[strum(to_string = "redelivery.max-deliver")]
    MaxDeliver,
    #[strum(to_string = "dead-letter.routed")]
    Routed,
    #[strum(to_string = "dead-letter.stored-first")]
    StoredFirst,
    #[strum(to_string = "dead-letter.intact")]
    LetterIntact,
    #[strum(to_string = "dead-letter.stranded")]
    Stranded,
    #[strum(to_string = "order.per-key")]
    PerKey,
    #[strum(to_string = "order.parallel")]
    Parallel,
    #[strum(to_string = "group.exclusive")]
    Exclusive,
    #[strum(to_string = "reconnect.recovers")]
    Recovers,
    #[strum(to_string = "durability.writes")]
    DurableWrites,
    #[strum(to_string = "durability.state")]
    DurableState,
    #[strum(to_string = "reconnect.paced")]
    Paced,
    #[strum(to_string = "auth.halts")]
    Halts,
    #[strum(to_string = "context.preserved")]
    Context,
    #[strum(to_string = "back-pressure.bounded")]
    Bounded,
    #[strum(to_string = "shutdown.drains")]
    Drains,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum ClauseKind {
    /// It holds for any at-least-once consumer, so a breach is a bug.
    Guarantee,
    /// It checks a choice, which a team may have made otherwise.
    Policy,
}

impl Clause {
    pub(crate) const ALL: &[Self] = Self::VARIANTS;

    pub(crate) fn id(self) -> &'static str {
        self.into()
    }

    pub(crate) fn kind(self) -> ClauseKind {
        match self {
            Self::NoLoss
            | Self::Progress
            | Self::NoRepeat
            | Self::NotEarly
            | Self::Eventually
            | Self::InRange
            | Self::Monotonic
            | Self::Once
            | Self::Atomic
            | Self::StoredFirst
            | Self::Recovers
            | Self::DurableWrites
            | Self::DurableState => ClauseKind::Guarantee,
            _ => ClauseKind::Policy,
        }
    }

    /// No subject may waive a core clause.
    pub(crate) fn is_core(self) -> bool {
        matches!(self, Self::NoLoss | Self::Progress | Self::NotEarly | Self::Eventually)
    }

    pub(crate) fn applies_to(self, broker: Broker) -> bool {
        match self {
            Self::InProcess
            | Self::InRange
            | Self::Monotonic
            | Self::AfterExhaustion
            | Self::Parallel
            | Self::Exclusive
            | Self::DurableWrites => broker.semantics() == Semantics::Log,
            Self::AckWait | Self::MaxDeliver | Self::Stranded | Self::DurableState => {
                broker.semantics() == Semantics::Lease
            }
            _ => true,
        }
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
