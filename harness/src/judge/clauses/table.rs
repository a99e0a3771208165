//! Which function judges which clause.

use super::{
    back_pressure, breach::Findings, commit, connection, context, dead_letter, delivery, durability, effect, order,
    redelivery, retry, shutdown,
};
use crate::{judge::facts::Facts, model::Clause};

pub(crate) fn check(clause: Clause, facts: &Facts) -> Findings {
    let check = match clause {
        Clause::NoLoss => delivery::no_loss,
        Clause::Progress => delivery::progress,
        Clause::NoRepeat => delivery::no_repeat,
        Clause::Intact => delivery::intact,
        Clause::PermanentOnce => retry::permanent_once,
        Clause::Attempts => retry::attempts,
        Clause::InProcess => retry::in_process,
        Clause::Backoff => retry::backoff,
        Clause::Jitter => retry::jitter,
        Clause::NotEarly => commit::not_early,
        Clause::Eventually => commit::eventually,
        Clause::InRange => commit::in_range,
        Clause::Monotonic => commit::monotonic,
        Clause::Once => effect::once,
        Clause::Atomic => effect::atomic,
        Clause::AfterExhaustion => redelivery::after_exhaustion,
        Clause::AckWait => redelivery::ack_wait,
        Clause::MaxDeliver => redelivery::max_deliver,
        Clause::Routed => dead_letter::routed,
        Clause::StoredFirst => dead_letter::stored_first,
        Clause::LetterIntact => dead_letter::intact,
        Clause::Stranded => dead_letter::stranded,
        Clause::PerKey => order::per_key,
        Clause::Parallel => order::parallel,
        Clause::Exclusive => order::exclusive,
        Clause::Recovers => connection::recovers,
        Clause::DurableWrites => durability::writes,
        Clause::DurableState => durability::state,
        Clause::Paced => connection::paced,
        Clause::Halts => connection::halts,
        Clause::Context => context::preserved,
        Clause::Bounded => back_pressure::bounded,
        Clause::Drains => shutdown::drains,
    };
    let mut findings = Findings::default();
    check(facts, &mut findings);
    findings
}
