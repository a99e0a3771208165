//! Tells when a scenario has failed for good, and when a message is lost without a deadline having passed.

use std::time::Duration;

use super::{
    clauses::{Breach, check},
    facts::Facts,
    trace::{Effect, Message},
};
use crate::model::{Clause, Time};

/// Nothing that comes later can excuse a breach of these, and most of the waits that follow one are in vain.
const FINAL: [Clause; 6] =
    [Clause::NotEarly, Clause::StoredFirst, Clause::InRange, Clause::Progress, Clause::Eventually, Clause::Recovers];
/// How long a message may lag behind a later one that was delivered after it.
const LAG: Duration = Duration::from_secs(1);

impl Facts<'_> {
    pub(crate) fn is_decided(&self) -> bool {
        let setup = self.setup;
        // A dead letter that asked for no answer shows only when the destination is read.
        let may_be_stored = |breach: &Breach| {
            breach.message_in(self).is_some_and(|own| own.letters.iter().any(|letter| letter.effect == Effect::Pending))
        };
        let binds = |clause: &Clause| {
            clause.applies_to(setup.broker) && setup.claims.can_judge(*clause) && !setup.waived.contains(clause)
        };
        FINAL.into_iter().filter(binds).any(|clause| {
            check(clause, self).breaches.iter().any(|breach| clause == Clause::StoredFirst || !may_be_stored(breach))
        })
    }

    /// The broker will not deliver it again, and whoever had it has exited or has moved on.
    pub(crate) fn is_written_off(&self, message: &Message) -> bool {
        let Some(settled) = message.settled else { return false };
        let is_gone = |id| self.processes.get(&id).is_some_and(|process| process.exited.is_some());
        if !message.deliveries.is_empty() && message.deliveries.iter().all(|delivery| is_gone(delivery.process)) {
            return true;
        }
        let is_later =
            |other: &&Message| other.position.partition == message.position.partition && other.published > settled;
        let passed = self.messages.iter().filter(is_later).filter_map(|other| other.resolved).min();
        passed.is_some_and(|passed| {
            let until = passed.max(self.last_hope(message));
            until + LAG + self.stall(until.min(self.end), self.end) < self.end
        })
    }

    /// Until when a call that is open, a back-off or a write that is sent again could still resolve it.
    fn last_hope(&self, message: &Message) -> Time {
        let failures = message.attempts.len().try_into().unwrap_or(u32::MAX);
        let backoff = self.policy.gap(failures).mul_f64(1.0 + self.policy.jitter());
        let calls = message.attempts.iter().map(|attempt| match self.setup.claims.main().takes_scripts() {
            true => attempt.ended + backoff,
            false => attempt.started + self.policy.io_timeout(),
        });
        let writes = message.letters.iter().chain(message.forwards.iter().map(|forward| &forward.write));
        calls.chain(writes.map(|write| write.sent + self.policy.io_timeout())).max().unwrap_or_default()
    }

    /// Its last delivery is over, and none led to a call or a dead letter.
    pub(super) fn has_run_out_untried(&self, message: &Message) -> bool {
        let is_over = self.rules.lease_over(self, message).is_some_and(|over| over < self.end);
        is_over && message.attempts.is_empty() && message.letters.is_empty()
    }

    /// The broker has gone past it without ever delivering it, as it does for a filter or a late start.
    pub(super) fn is_passed_over(&self, message: &Message) -> bool {
        let position = message.position;
        let mut floors = self.observations.iter().flat_map(|(_, state)| &state.next);
        message.deliveries.is_empty()
            && message.stranding.is_none()
            && floors.any(|next| next.partition == position.partition && *next > position)
    }
}
