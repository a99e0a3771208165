//! One pure function per clause, from facts to findings.

mod back_pressure;
mod commit;
mod connection;
mod context;
mod dead_letter;
mod delivery;
mod order;
mod redelivery;
mod retry;
mod shutdown;

use std::time::Duration;

use super::{Facts, Message, Time};
use crate::{clause::Clause, history::MessageId};

/// Timers may fire this much early, since clients round to milliseconds and clocks differ in grain.
const TIMER_GRAIN: Duration = Duration::from_millis(5);
/// How long a request or an answer may be under way on loopback, measured stalls aside.
const IN_TRANSIT: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(super) struct Findings {
    /// The history held something for the clause to judge.
    pub(super) exercised: bool,
    pub(super) breaches: Vec<Breach>,
}

pub(super) struct Breach {
    /// The event that broke the clause, or the deadline that passed.
    pub(super) at: Time,
    pub(super) message: Option<MessageId>,
    pub(super) text: String,
}

impl Breach {
    /// `predicate` ends a sentence that starts with the message's name.
    pub(super) fn about(facts: &Facts, message: &Message, at: Time, predicate: &str) -> Self {
        Self { at, message: Some(message.publication.message), text: format!("{} {predicate}", facts.label(message)) }
    }
}

impl Findings {
    fn accuse(&mut self, facts: &Facts, message: &Message, at: Time, predicate: &str) {
        self.breaches.push(Breach::about(facts, message, at, predicate));
    }

    fn report(&mut self, at: Time, text: String) {
        self.breaches.push(Breach { at, message: None, text });
    }
}

pub(super) fn judge(clause: Clause, facts: &Facts) -> Findings {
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

fn seconds(length: Duration) -> String {
    format!("{:.3} s", length.as_secs_f64())
}
