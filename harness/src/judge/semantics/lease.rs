//! A lease: a settlement covers one message, and the broker takes back a message that is not settled in time.

use std::{collections::BTreeMap, ops::Range, time::Duration};

use super::{
    rules::Rules,
    stranding::{delivery_number, is_clean, run_out, stranding, unanswered_last_delivery},
};
use crate::{
    judge::{
        cause::{Blow, BlowKind, Cause, Route},
        trace::{Delivery, Injected, Message, Process, Settlement, Trace},
    },
    model::{GroupState, Position, Span, TICK, Time, Timer},
};

/// A server writes an ack down within about 100 ms of confirming it; the rest is room for a busy machine.
const UNWRITTEN: Duration = Duration::from_secs(2);
/// The broker redelivers within about 4 ms of a lease's end; the rest is room for a busy machine.
const REDELIVERY_LAG: Duration = Duration::from_millis(500);
/// A queue group's member is drawn at random. A deaf one gets this many deliveries in a row once in a million.
const UNLUCKY_DRAWS: u32 = 20;

pub(crate) struct Leases;

impl<'h> Rules<'h> for Leases {
    fn settles_prefix(&self) -> bool {
        false
    }

    fn retries_in_process(&self) -> bool {
        false
    }

    fn place(&self, trace: &Trace, position: Position) -> String {
        format!("{} sequence {}", trace.setup.inputs.name(position.partition), position.own_offset())
    }

    fn used_up(&self, trace: &Trace, message: &Message) -> Option<Time> {
        if trace.has_retry_topics() {
            return trace.last_failure(message);
        }
        let last = delivery_number(message, trace.limit)?;
        let failures = message.attempts.iter().filter(|attempt| trace.is_failed_attempt(attempt));
        failures.map(|attempt| attempt.ended).find(|&ended| ended > last)
    }

    /// The ack floor can stick behind a message that was given up, although no later one awaits an ack.
    fn shown_until(&self, state: &GroupState, next: Position) -> i64 {
        if state.awaiting_ack == 0 { next.offset.max(state.delivered.saturating_add(1)) } else { next.offset }
    }

    /// The broker also stops waiting for a message that it has given up, so that alone proves nothing.
    fn is_settlement_shown(&self, trace: &Trace, message: &Message, observed: Time) -> bool {
        message.settlement_sent.is_some_and(|(sent, _)| sent < observed)
            && unanswered_last_delivery(trace, message).is_none_or(|last| observed < last + trace.policy.ack_wait())
    }

    /// Most acks ask for no reply.
    fn is_trusted(&self, trace: &Trace, settlement: &Settlement) -> bool {
        is_clean(trace, settlement)
    }

    fn may_forget(&self, trace: &Trace, settled: Time) -> bool {
        let mut stops = trace.faults.iter().filter(|fault| fault.fault.stops_a_server()).map(|fault| fault.span);
        stops.any(|stop| settled < stop.to && stop.from < settled + UNWRITTEN + trace.stall(settled, stop.from))
    }

    fn knew_of_settlement(&self, trace: &Trace, _: &Message, delivery: &Delivery, settled: Time) -> bool {
        delivery.requested > settled && !self.may_forget(trace, settled)
    }

    fn lost_settlement(&self, _: &Trace, _: &Message) -> bool {
        false
    }

    fn causes(&self, trace: &Trace<'h>, message: &Message, open: Span) -> Vec<Cause<'h>> {
        let (mut found, mut counts) = (Vec::new(), BTreeMap::<_, u32>::new());
        for (index, delivery) in message.deliveries.iter().enumerate() {
            // A jump in the count shows deliveries that never reached the tap.
            if delivery.count > counts.insert(delivery.copy, delivery.count).unwrap_or(0).saturating_add(1)
                && delivery.at <= open.to
            {
                let blow = latest_blow(trace, delivery.at);
                found.extend(blow.map(|blow| blow.reaching(delivery.at.saturating_sub(TICK), Route::LostDelivery)));
            }
            let next =
                message.deliveries[index + 1..].iter().find(|next| next.copy == delivery.copy).map(|next| next.at);
            found.extend(expiry(trace, message, delivery, next, open.to));
        }
        found
    }

    fn rereads(&self, trace: &Trace, message: &Message) -> Vec<usize> {
        if message.attempts.len() <= message.deliveries.len().min(1) {
            return Vec::new();
        }
        let (mut unused, mut deliveries) = (BTreeMap::<_, usize>::new(), message.deliveries.iter().peekable());
        let rereads = message.attempts.iter().enumerate().filter(|(_, attempt)| {
            while let Some(delivery) = deliveries.next_if(|delivery| delivery.at < attempt.started) {
                *unused.entry(delivery.process).or_default() += 1;
            }
            match unused.get_mut(&attempt.process) {
                None => unused.insert(attempt.process, 0).is_none(),
                Some(0) => attempt.started > run_out(trace, message, attempt.started),
                Some(left) => {
                    *left -= 1;
                    false
                }
            }
        });
        rereads.map(|(index, _)| index).collect()
    }

    fn stranding(&self, trace: &Trace<'h>, message: &Message<'h>) -> Option<Cause<'h>> {
        stranding(trace, message)
    }

    fn lease_over(&self, trace: &Trace, message: &Message) -> Option<Time> {
        let renewed = delivery_number(message, trace.limit).and(message.lease_renewed())?;
        let delay = trace.policy.gap(trace.limit as u32).mul_f64(1.0 + trace.policy.jitter());
        let nak = message.naks.last().filter(|&&nak| nak > renewed);
        Some(nak.map_or(renewed + self.lease(trace), |&nak| nak + delay) + REDELIVERY_LAG)
    }

    /// The first redelivery may go to a pull that the subject has forgotten, or the broker may have forgotten one.
    fn handover(&self, trace: &Trace) -> Duration {
        let has_deaf_member = trace.processes.values().any(|process| process.contact.has_deaf_member);
        (self.lease(trace) * if has_deaf_member { UNLUCKY_DRAWS } else { 2 }).max(trace.timers.get(Timer::Fetch))
    }

    fn hands_over(&self, trace: &Trace, _: Range<Time>) -> bool {
        !trace.holds.is_empty()
    }

    fn delivery_lag(&self, _: &Trace) -> Duration {
        Duration::ZERO
    }

    fn lease(&self, trace: &Trace) -> Duration {
        trace.policy.ack_wait().max(trace.timers.get(Timer::BackOff))
    }

    fn is_at_work(&self, _: &Trace, process: &Process, span: Span) -> bool {
        process.contact.listening.iter().any(|listening| listening.overlaps(span.from, span.to))
    }
}

fn latest_blow<'h>(trace: &Trace<'h>, by: Time) -> Option<Blow<'h>> {
    let faults = trace.faults.iter().filter(|fault| fault.span.from <= by && !trace.is_mild(fault));
    let on_a_process = trace.blows_within(Span { from: Time::ZERO, to: by }).last().copied();
    faults.map(Injected::blow).chain(on_a_process).max_by_key(|blow| blow.at)
}

/// What made the lease of this delivery run out, or may have, if that was a fault, a call longer than a lease, or a stall.
fn expiry<'h>(
    trace: &Trace<'h>,
    message: &Message,
    delivery: &Delivery,
    next: Option<Time>,
    done: Time,
) -> Option<Cause<'h>> {
    let (from, ack_wait) = (delivery.at, trace.policy.ack_wait());
    let renewals = message.in_progress.iter().copied().filter(|&at| next.is_none_or(|next| at < next));
    let expiry = renewals.fold(from, Time::max) + ack_wait;
    // The redelivery itself may be the last one, which this expiry must not be said to have used.
    let until = next.map_or(expiry, |next| next.saturating_sub(TICK));
    let at = expiry.min(until);
    let faults = trace.faults.iter().filter(|fault| {
        fault.is_blanket()
            && fault.is_aimed_at(delivery.process)
            && fault.span.overlaps(from, until.min(done).max(from))
    });
    let faults = faults.filter(|fault| fault.span.from < done);
    if let Some(fault) = faults.clone().find(|fault| !trace.is_mild(fault)) {
        return Some(fault.blow().reaching(fault.span.from.max(from + TICK), Route::Direct));
    }
    let is_acked_by = |by: Time| {
        message.settlement_sent.is_some_and(|(sent, _)| sent < by) && unanswered_last_delivery(trace, message).is_none()
    };
    let ran_out = |margin: Duration| match next {
        Some(next) => margin.is_zero() || next > from + margin,
        None => at <= trace.end && !is_acked_by(at.saturating_sub(margin)),
    };
    let slowed = faults.clone().next().filter(|_| ran_out(ack_wait / 2)).map(Injected::blow);
    let held_up = || {
        let held = trace.overlong_hold(delivery.process, Span { from, to: at }, ack_wait).map(|(_, blow)| blow);
        let stall = Blow { at: from, process: Some(delivery.process), kind: BlowKind::Stall };
        let blow = held.or_else(|| (trace.stall(from, at) > ack_wait / 4).then_some(stall));
        blow.filter(|_| at <= done && ran_out(Duration::ZERO))
    };
    let blow = slowed.or_else(held_up)?;
    (trace.has_retry_topics() || !message.failed_within(from..at)).then_some(blow.reaching(at, Route::Expiry))
}
