//! Decides when each message was settled, used up, resolved or stranded.

use std::{collections::HashMap, ops::Range};

use super::{Call, Facts, Message, Settlement, Span, Time};
use crate::history::{Answer, Position, Signal};

impl<'h> Facts<'h> {
    pub(super) fn decide_fates(&mut self) {
        self.mark_settled();
        for index in 0..self.messages.len() {
            let used_up = self.used_up(&self.messages[index]);
            let (owes, destination) = (self.owes_used_up(), self.policy.has_destination());
            let message = &mut self.messages[index];
            (message.used_up, message.is_owed_when_used_up) = (used_up, owes);
            message.resolve(destination);
        }
        self.mark_blocked();
        for index in 0..self.messages.len() {
            self.messages[index].disturbances = self.disturbances(&self.messages[index]);
            self.messages[index].stranded = self.stranded(&self.messages[index]);
            self.messages[index].lost_to_crash = self.is_lost_to_crash(&self.messages[index]);
        }
    }

    /// The messages from `first` to the offset `last` of the same partition.
    pub(super) fn indices(&self, first: Position, last: i64) -> Range<usize> {
        let last = Position { offset: last, ..first };
        let start = self.messages.partition_point(|message| message.position < first);
        start..self.messages.partition_point(|message| message.position <= last).max(start)
    }

    fn mark_settled(&mut self) {
        let sent = self.settlements.iter().map(|settlement| (settlement.sent, *settlement)).collect();
        self.cover(sent, |message, at, settlement| {
            message.settlement_sent = message.settlement_sent.or(Some((at, settlement.process)))
        });
        let confirmed = self.settlements.iter().filter_map(|settlement| Some((settlement.confirmed?, *settlement)));
        self.cover(confirmed.collect(), |message, at, _| message.shown_settled = message.shown_settled.or(Some(at)));

        let mut shown: HashMap<i32, i64> = HashMap::new();
        for (at, state) in self.observations.clone() {
            for next in &state.next {
                // The NATS ack floor can stick behind an exhausted message, although no later one awaits an ack.
                let is_drained = !self.is_kafka() && state.awaiting_ack == 0;
                let until = if is_drained { next.offset.max(state.delivered.saturating_add(1)) } else { next.offset };
                let from = shown.insert(next.partition, until).unwrap_or(i64::MIN);
                let range = self.indices(Position { offset: from, ..*next }, until.saturating_sub(1));
                for index in range {
                    if self.is_settlement_shown(&self.messages[index], at) {
                        let shown = &mut self.messages[index].shown_settled;
                        *shown = Some(shown.map_or(at, |earlier| earlier.min(at)));
                    }
                }
            }
        }
        for message in &mut self.messages {
            message.settled = message.shown_settled;
        }
        if !self.is_kafka() {
            // Most acks ask for no reply. One that met no fault, and that no delivery followed, took effect.
            let acks = self.settlements.iter().filter(|ack| self.is_clean(ack)).map(|ack| (ack.sent, *ack)).collect();
            self.cover(acks, |message, at, _| {
                if message.deliveries.last().is_some_and(|last| last.at <= at) {
                    message.settled = Some(message.settled.map_or(at, |shown| shown.min(at)));
                }
            });
        }
    }

    /// NATS also stops waiting for a message that is exhausted, so that alone proves nothing.
    fn is_settlement_shown(&self, message: &Message, observed: Time) -> bool {
        message.settlement_sent.is_some_and(|(sent, _)| sent < observed)
            && self.unanswered_last_delivery(message).is_none_or(|last| observed < last + self.policy.ack_wait())
    }

    /// The last delivery, if the message's only acks came before it and met a fault.
    pub(super) fn unanswered_last_delivery(&self, message: &Message) -> Option<Time> {
        let (first_ack, _) = message.settlement_sent?;
        let last = self.last_delivery(message).filter(|&last| first_ack < last)?;
        let mut acks = self.settlements.iter().filter(|ack| ack.covers(message.position));
        acks.all(|ack| ack.sent < last && !self.is_clean(ack)).then_some(last)
    }

    /// Visits, in order of time, the messages that each settlement newly covers.
    fn cover(
        &mut self,
        mut settlements: Vec<(Time, Settlement)>,
        mut visit: impl FnMut(&mut Message, Time, Settlement),
    ) {
        settlements.sort_by_key(|(at, _)| *at);
        let mut reached: HashMap<i32, i64> = HashMap::new();
        for (at, settlement) in settlements {
            let last = settlement.position;
            let reached = reached.entry(last.partition).or_insert(i64::MIN);
            let first = if settlement.cumulative { *reached } else { last.offset };
            let range = self.indices(Position { offset: first, ..last }, last.offset);
            for message in self.messages[range].iter_mut().take_while(|message| message.published < at) {
                visit(message, at, settlement);
                if settlement.cumulative {
                    *reached = message.position.offset.saturating_add(1);
                }
            }
        }
    }

    fn used_up(&self, message: &Message) -> Option<Time> {
        let mut failures = message.calls.iter().filter(|call| self.is_failed_attempt(call)).map(|call| call.ended);
        if self.is_kafka() {
            return failures.nth(self.attempts - 1);
        }
        let last = self.last_delivery(message)?;
        failures.find(|&ended| ended > last)
    }

    /// Giving up on a held call uses an attempt; being stopped in the middle of one does not.
    fn is_failed_attempt(&self, call: &Call) -> bool {
        let stopped = || {
            let process = self.processes.get(&call.process);
            process.and_then(|process| process.dismissed()).is_some_and(|dismissed| dismissed < call.ended)
        };
        call.is(Answer::Retryable) || (call.is(Answer::Abandoned) && !stopped())
    }

    /// When NATS made the last delivery that MaxDeliver allows.
    pub(crate) fn last_delivery(&self, message: &Message) -> Option<Time> {
        let last = message.deliveries.iter().find(|delivery| delivery.count as usize >= self.attempts);
        last.filter(|_| !self.is_kafka()).map(|delivery| delivery.at)
    }

    fn mark_blocked(&mut self) {
        let same_partition = |left: &Message, right: &Message| left.position.partition == right.position.partition;
        for partition in self.messages.chunk_by_mut(same_partition) {
            let mut owed: Vec<Span> = Vec::new();
            for message in partition {
                message.blocked = owed.clone();
                owed.extend(message.owed());
            }
        }
    }

    fn stranded(&self, message: &Message) -> Option<Time> {
        if self.is_kafka() {
            return None;
        }
        let stranded = match self.last_delivery(message) {
            Some(last) => message.disturbances.iter().copied().find(|&disturbance| disturbance >= last),
            None => self.exhausted_unseen(message),
        };
        stranded
            .filter(|&at| message.resolved.is_none_or(|resolved| at < resolved) || self.may_be_unsettled(message, at))
    }

    /// The ack floor passes an exhausted message too, and the server confirms an ack that comes too late. So a rescue
    /// is taken at its word, unless an ack had got through by this time.
    fn may_be_unsettled(&self, message: &Message, at: Time) -> bool {
        let mut acks = self.settlements.iter().filter(|ack| ack.position == message.position && ack.sent < at);
        let was_rescued =
            message.letters.last().is_some_and(|letter| message.resolved.is_some_and(|at| at < letter.sent));
        message.settled.is_none()
            || was_rescued
                && acks.all(|ack| ack.confirmed.is_none_or(|confirmed| confirmed > at) && !self.is_clean(ack))
    }

    fn is_clean(&self, ack: &Settlement) -> bool {
        !ack.tampered && ack.refused.is_none() && !self.is_hindered(ack.process, ack.sent)
    }

    /// When the server showed that it had given up on a message whose last deliveries a fault swallowed.
    fn exhausted_unseen(&self, message: &Message) -> Option<Time> {
        let last_seen = message.deliveries.last().map_or(message.published, |last| last.at);
        let swallows = |until| {
            self.faults
                .iter()
                .any(|fault| fault.span.from < until && (fault.span.to > last_seen || fault.leaves_silence()))
        };
        let given_up = self.observations.iter().find(|(at, state)| {
            *at > last_seen + self.policy.ack_wait()
                && state.awaiting_ack == 0
                && state.delivered >= message.position.offset
        });
        // A rescue may store its dead letter, and acknowledge, before Ackid next asks the server. Each delivery that was
        // left must have had time to run out by then.
        let seen = message.deliveries.last().map_or(0, |last| last.count);
        let run_out = last_seen + self.policy.ack_wait() * (self.attempts as u32).saturating_sub(seen);
        let letter = message.letters.first().map(|letter| letter.sent);
        let rescued =
            letter.filter(|&sent| sent > run_out && message.settlement_sent.is_none_or(|(ack, _)| ack > sent));
        let given_up = given_up.map(|(at, _)| *at).filter(|&at| self.may_be_unsettled(message, at));
        rescued.into_iter().chain(given_up).filter(|&at| swallows(at)).min()
    }

    fn is_lost_to_crash(&self, message: &Message) -> bool {
        let Some((_, committer)) = message.settlement_sent else { return false };
        let crashed = self.processes.get(&committer).and_then(|process| {
            let cut_short =
                |&told: &Time| message.calls.iter().any(|call| call.ended > told && call.is(Answer::Abandoned));
            process.signalled(Signal::Terminate).filter(cut_short).or(process.signalled(Signal::Kill))
        });
        // The kill that follows a missed deadline is no excuse for missing it.
        self.is_loose() && message.resolved.is_none() && crashed.is_some_and(|crashed| crashed < self.gave_up)
    }
}

impl Message<'_> {
    fn resolve(&mut self, has_destination: bool) {
        let first = |answer| self.calls.iter().filter(|call| call.is(answer)).map(|call| call.ended).min();
        let refusable = self.publication.undecodable && self.calls.is_empty();
        let refused = self.deliveries.first().filter(|_| refusable).map(|delivery| delivery.at);
        (self.succeeded, self.permanent) = (first(Answer::Ok), first(Answer::Permanent).or(refused));

        let dropped = if has_destination {
            // A letter whose reply the tap never saw, as with acks=0, counts if the destination holds it.
            let unconfirmed = self.letters.last().filter(|_| !self.read_back.is_empty()).map(|letter| letter.sent);
            let stored = self.letters.iter().filter_map(|letter| letter.stored).min().or(unconfirmed);
            self.failed().zip(stored).map(|(failed, stored)| failed.max(stored))
        } else if self.is_owed_when_used_up {
            self.permanent
        } else {
            self.failed()
        };
        self.resolved = self.succeeded.into_iter().chain(dropped).min();
    }
}
