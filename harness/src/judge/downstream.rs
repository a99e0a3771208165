//! What a database, an output or a store hides from Ackid: attempts that fail unseen, and repeats that make none.

use super::{
    cause::{Blow, BlowKind, Cause, Route},
    trace::{Injected, Message, Trace},
};
use crate::model::{Downstream, Event, Fault, FaultId, Request, RequestFault, Time, Wire};

impl<'h> Trace<'h> {
    /// How many rows or records it has there. `None` until that was read back, or if its first may have come later.
    pub(crate) fn effects_of(&self, message: &Message, downstream: Downstream) -> Option<usize> {
        let (read, counts) =
            self.effects.get(&downstream).filter(|_| self.complete && message.publication.twin_of.is_none())?;
        let came_later = match downstream {
            Downstream::Postgres => message.attempts.iter().any(|attempt| attempt.reported > *read),
            _ => message.output > Some(*read),
        };
        counts.get(&message.publication.message).copied().or((!came_later).then_some(0))
    }

    /// How often it came again after its effect and got no attempt, as from a subject with an inbox.
    pub(crate) fn passed_over(&self, message: &Message) -> usize {
        let Some(done) = message.succeeded.filter(|_| !self.setup.claims.is_empty()) else { return 0 };
        let attempts = message.attempts.iter().filter(|attempt| attempt.started > done).count();
        (message.deliveries.len() - message.deliveries_by(done)).saturating_sub(attempts)
    }

    /// A database's commit is reported afterwards, and may turn out to have come before `at`.
    pub(crate) fn may_yet_show_a_commit(&self, message: &Message, at: Time) -> bool {
        !self.complete
            && self.setup.claims.main() == Downstream::Postgres
            && message.attempts.iter().any(|attempt| attempt.started < at && attempt.answer.is_none())
    }

    /// The fault waits for a transaction's end, and the subject has settled a message without any.
    pub(crate) fn lacks_transactions_for(&self, id: FaultId) -> bool {
        let is_it = |fault: &Injected| {
            fault.id == id
                && matches!(fault.fault, Fault::Request(RequestFault { request: Request::TransactionEnd, .. }))
        };
        self.faults.iter().any(is_it)
            && self.messages.iter().any(|message| message.settled.is_some())
            && !self
                .records
                .iter()
                .any(|record| matches!(record.event, Event::Wire { wire: Wire::Enlisted { .. }, .. }))
    }
}

/// When the subject gave it up, if attempts that Ackid could not count may have failed before.
/// A pool's dead connections fail long after a fault has ended.
pub(super) fn given_up_unseen(trace: &Trace, message: &Message) -> Option<Time> {
    let loosely = message.settlement_sent.filter(|_| trace.is_loose() && !trace.policy.has_destination());
    let at = message.letters.first().map(|letter| letter.sent).or(loosely.map(|(at, _)| at))?;
    let is_met = |fault: &Injected| {
        let hits = fault.fault.is_on_the_downstream() || trace.setup.claims.main() == Downstream::Output;
        hits && fault.fired.first().is_some_and(|&fired| fired < at)
    };
    let is_refused = message.collateral.iter().any(|attempt| attempt.error.is_some() && attempt.ended < at);
    (is_refused || trace.faults.iter().any(is_met)).then_some(at)
}

/// PostgreSQL's own errors, and each delivery of a twin.
pub(super) fn causes<'h>(message: &Message) -> impl Iterator<Item = Cause<'h>> {
    let refused = message.collateral.iter().filter(|attempt| attempt.error.is_some());
    let refusals = refused.map(|one| Blow { at: one.ended, process: Some(one.process), kind: BlowKind::DatabaseError });
    refusals.map(|blow| blow.reaching(blow.at, Route::Direct)).chain(twins(message))
}

pub(super) fn twins<'h>(message: &Message) -> impl Iterator<Item = Cause<'h>> {
    message
        .twin_deliveries
        .iter()
        .map(|&at| Blow { at, process: None, kind: BlowKind::Twin }.reaching(at, Route::Direct))
}
