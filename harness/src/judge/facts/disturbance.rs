//! Finds what disturbed a message. Where the wire leaves doubt, the subject gets the benefit of it.

use std::time::Duration;

use super::{Delivery, Facts, Message, NEVER, Span, Time, UpsetKind};
use crate::{
    fault::{Fault, Request, RequestFault},
    history::{Answer, ProcessId},
};

/// One fault cuts all of a client's connections within about this time.
const ONE_CUT: Duration = Duration::from_millis(100);
/// How long the bytes that a fault has held take to flow once it is healed.
const FLUSH: Duration = Duration::from_millis(100);

/// Each process that was given the message or took it, and when.
fn holders(message: &Message) -> impl Iterator<Item = (ProcessId, Time)> {
    message.deliveries.iter().map(|delivery| (delivery.process, delivery.at)).chain(rescuers(message))
}

/// The first call of each process that had no delivery, and so has read the message from the stream.
fn rescuers(message: &Message) -> impl Iterator<Item = (ProcessId, Time)> {
    let calls = message.calls.iter().enumerate().filter(|(index, call)| {
        !message.deliveries.iter().any(|delivery| delivery.process == call.process && delivery.at < call.started)
            && message.calls[..*index].iter().all(|earlier| earlier.process != call.process)
    });
    calls.map(|(_, call)| (call.process, call.started))
}

impl Facts<'_> {
    pub(super) fn disturbances(&self, message: &Message) -> Vec<Time> {
        let Some(first) = holders(message).map(|(_, since)| since).min() else { return Vec::new() };
        // Loose mode may commit first, and then the message can still be disturbed until it is resolved.
        let settled = message.shown_settled.filter(|&settled| !self.may_forget(settled));
        let done = settled.zip(message.resolved).map_or(NEVER, |(settled, resolved)| settled.max(resolved));
        let mut found = self.upsets_of(message, first, done);
        for delivery in &message.deliveries {
            let rewound = message.blocked.iter().any(|owed| owed.from < delivery.at && first < delivery.at);
            if rewound || self.is_hindered(delivery.process, delivery.at) || self.was_kept_back(delivery, message, done)
            {
                found.push(delivery.at);
            }
        }
        found.extend(rescuers(message).filter(|&(process, at)| self.is_hindered(process, at)).map(|(_, at)| at));
        found.extend(message.letters.iter().filter_map(|letter| letter.faulted));
        if self.is_kafka() {
            found.extend(self.refused_commits(message, first, done));
        } else {
            found.extend(self.lost_deliveries(message));
            found.extend(self.expired_leases(message));
        }
        found.retain(|&at| at <= done);
        let unaware = message.deliveries.iter().filter(|delivery| {
            self.is_unaware_of_loss(delivery, message)
                || delivery.at > done && self.was_kept_back(delivery, message, done)
        });
        found.extend(unaware.map(|delivery| delivery.at));
        found.sort();
        found
    }

    /// What a fault has held up arrives as the fault ends, with its lease spent and its redeliveries right behind it.
    fn was_kept_back(&self, delivery: &Delivery, message: &Message, done: Time) -> bool {
        self.faults.iter().filter(|fault| fault.span.from < done).any(|fault| {
            let hits_fetches = matches!(fault.fault, Fault::Request(RequestFault { request: Request::Fetch, .. }));
            let arrival = Span { to: fault.span.to + FLUSH + self.stall(fault.span.to, delivery.at), ..fault.span };
            (fault.may_delay() || hits_fetches && !fault.fired.is_empty())
                && fault.process.is_none_or(|aimed| aimed == delivery.process)
                && message.published < fault.span.to
                && arrival.contains(delivery.at)
        })
    }

    /// An evicted instance goes on fetching until its next heartbeat tells it that the partition was given away.
    fn is_unaware_of_loss(&self, delivery: &Delivery, message: &Message) -> bool {
        let partition = &message.position.partition;
        let own = self.processes.get(&delivery.process);
        let latest = own.and_then(|process| process.assignments.iter().rfind(|(at, _)| *at < delivery.at));
        let Some((since, _)) = latest.filter(|(_, partitions)| partitions.contains(partition)) else { return false };
        let mut assignments = self.processes.values().flat_map(|process| &process.assignments);
        assignments.any(|(at, partitions)| since < at && *at < delivery.at && partitions.contains(partition))
    }

    /// NATS writes acks to disk some time after confirming them, so a kill can make it forget one.
    pub(crate) fn may_forget(&self, settled: Time) -> bool {
        let mut kills = self.faults.iter().filter(|fault| fault.fault.stops_a_server());
        !self.is_kafka() && kills.any(|kill| kill.span.to > settled)
    }

    /// Whether a lasting fault or a signal stood between this process and the broker.
    pub(super) fn is_hindered(&self, id: ProcessId, at: Time) -> bool {
        let faulted = self.faults.iter().any(|fault| {
            fault.is_blanket() && fault.span.contains(at) && fault.process.is_none_or(|aimed| aimed == id)
        });
        let stopping = self.processes.get(&id).is_some_and(|process| {
            process.dismissed().is_some_and(|told| told < at) || process.pauses().any(|pause| pause.contains(at))
        });
        faulted || stopping
    }

    fn upsets_of(&self, message: &Message, from: Time, to: Time) -> Vec<Time> {
        let holders: Vec<_> = holders(message).collect();
        let holds = |process, at| holders.iter().any(|&(holder, since)| holder == process && since < at);
        let began = self.faults.iter().filter(|fault| fault.is_blanket() && from < fault.span.from);
        let began = began.filter(|fault| fault.process.is_none_or(|aimed| holds(aimed, fault.span.from)));
        let mut found: Vec<Time> = began.map(|fault| fault.span.from).collect();

        // Leaving one generation and being assigned in the next are a single disturbance.
        let (mut displaced, mut counted_generation) = (false, None);
        let later = &self.upsets[self.upsets.partition_point(|upset| upset.at < from)..];
        for upset in later.iter().take_while(|upset| upset.at <= to) {
            let held = holds(upset.process, upset.at);
            let counts = match upset.kind {
                UpsetKind::Cut => {
                    held && !found.iter().any(|&earlier| earlier <= upset.at && upset.at < earlier + ONE_CUT)
                }
                UpsetKind::Displaced => held && !std::mem::replace(&mut displaced, self.is_kafka()),
                UpsetKind::Assigned { generation, partitions } => {
                    (held || partitions.contains(&message.position.partition))
                        && counted_generation.replace(generation) != Some(generation)
                        && !std::mem::take(&mut displaced)
                }
            };
            found.extend(counts.then_some(upset.at));
        }
        found
    }

    /// Only the first counts: a subject that retries a refused commit earns no more repeats by it.
    fn refused_commits(&self, message: &Message, from: Time, to: Time) -> Option<Time> {
        let later = &self.settlements[self.settlements.partition_point(|commit| commit.sent < from)..];
        let covering =
            later.iter().take_while(|commit| commit.sent <= to).filter(|commit| commit.covers(message.position));
        covering.filter_map(|commit| commit.refused).next()
    }

    /// A jump in the delivery count shows deliveries that never reached the tap.
    fn lost_deliveries(&self, message: &Message) -> Vec<Time> {
        let mut previous = 0;
        let jumps = message.deliveries.iter().flat_map(|delivery| {
            let lost =
                delivery.count.saturating_sub(std::mem::replace(&mut previous, delivery.count)).saturating_sub(1);
            std::iter::repeat_n(delivery.at.saturating_sub(Duration::from_micros(1)), self.attempts.min(lost as usize))
        });
        jumps.collect()
    }

    /// AckWait ran out while Ackid held one of the process's calls, or was itself stalled.
    fn expired_leases(&self, message: &Message) -> Vec<Time> {
        let ack_wait = self.policy.ack_wait();
        let expiries = message.deliveries.iter().enumerate().filter_map(|(index, delivery)| {
            let next = message.deliveries.get(index + 1).map(|next| next.at);
            let renewals = message.in_progress.iter().copied().filter(|&at| next.is_none_or(|next| at < next));
            let expiry = renewals.fold(delivery.at, Time::max) + ack_wait;
            // The redelivery itself may be the last one, which this expiry must not be said to have used.
            let at = next.map_or(expiry, |next| expiry.min(next.saturating_sub(Duration::from_micros(1))));
            let meant =
                message.calls.iter().any(|call| call.is(Answer::Retryable) && (delivery.at..at).contains(&call.ended));
            let acked = || {
                message.settlement_sent.is_some_and(|(sent, _)| sent < at)
                    && self.unanswered_last_delivery(message).is_none()
            };
            let in_time = next.is_none() && (at > self.end || acked());
            let excused =
                || self.is_held(delivery.process, delivery.at, at) || self.stall(delivery.at, at) > ack_wait / 4;
            (!meant && !in_time && excused()).then_some(at)
        });
        expiries.collect()
    }
}
