//! The places in which a subject's work shows, and what can be judged in each.

use serde::{Deserialize, Serialize};

use super::clause::Clause;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Downstream {
    Handler,
    Postgres,
    /// A topic or a NATS subject.
    Output,
    /// Behind a relay that knows no protocol.
    Store,
}

impl Downstream {
    /// It can fail an attempt as a scenario's script says. The others can only hold one.
    pub(crate) fn takes_scripts(self) -> bool {
        matches!(self, Self::Handler | Self::Postgres)
    }

    /// The subject reaches it through a tap of its own.
    pub(crate) fn is_tapped(self) -> bool {
        matches!(self, Self::Postgres | Self::Store)
    }

    /// Its name in a sentence.
    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::Handler => "the handler",
            Self::Postgres => "the table",
            Self::Output => "the output",
            Self::Store => "the store",
        }
    }

    /// What a message leaves there.
    pub(crate) fn effect(self) -> &'static str {
        match self {
            Self::Handler => "call",
            Self::Postgres => "row",
            Self::Output => "record",
            Self::Store => "entry",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub(crate) downstream: Downstream,
    /// Each message leaves exactly one effect there.
    pub(crate) once: bool,
}

/// What is read back at the end. A message is handled once the first has its effect; with none, by an ok call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Claims(pub(crate) Vec<Claim>);

impl Claims {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Where attempts are made.
    pub(crate) fn main(&self) -> Downstream {
        self.0.first().map_or(Downstream::Handler, |claim| claim.downstream)
    }

    pub(crate) fn has(&self, downstream: Downstream) -> bool {
        self.0.iter().any(|claim| claim.downstream == downstream)
    }

    /// A row and a record belong together.
    pub(crate) fn are_paired(&self) -> bool {
        self.0.len() > 1
    }

    /// Whether these downstreams show what it takes to judge the clause.
    pub(crate) fn can_judge(&self, clause: Clause) -> bool {
        use Clause::*;
        match clause {
            Once => self.0.iter().any(|claim| claim.once),
            Atomic => self.are_paired(),
            Intact | Context => self.main() == Downstream::Handler,
            NoLoss | Progress | Eventually | InRange | Monotonic | Recovers | Paced | Halts | DurableState => true,
            // The relay cannot tell a write from a read, nor when it took effect.
            _ if self.main() == Downstream::Store => false,
            NoRepeat | NotEarly | Drains | Routed | StoredFirst | LetterIntact | DurableWrites => true,
            _ => self.main().takes_scripts(),
        }
    }
}
