//! Finds the messages that a broker with leases gave up on because their last delivery was lost.

use crate::{
    judge::{
        cause::{Cause, Route},
        trace::{Message, Settlement, Trace},
    },
    model::{NEVER, Time},
};

/// How many deliveries the broker makes, which the wire may show to differ from the policy's attempts.
fn most_deliveries(trace: &Trace) -> usize {
    trace.timers.durable.map_or(trace.limit, |durable| durable.max_deliver.unwrap_or(usize::MAX))
}

pub(super) fn delivery_number(message: &Message, number: usize) -> Option<Time> {
    message.deliveries.iter().find(|delivery| delivery.count as usize >= number).map(|delivery| delivery.at)
}

/// The earliest that the broker can have given it up, going by the deliveries seen up to this time.
pub(super) fn run_out(trace: &Trace, message: &Message, by: Time) -> Time {
    let latest = message.deliveries[..message.deliveries_by(by)].last();
    let (seen, count) = latest.map_or((message.published, 0), |last| (last.at, last.count as usize));
    let left = u32::try_from(most_deliveries(trace).saturating_sub(count));
    left.map_or(NEVER, |left| seen + trace.policy.ack_wait() * left)
}

pub(super) fn is_clean(trace: &Trace, ack: &Settlement) -> bool {
    !ack.tampered && ack.refused.is_none() && !trace.is_hindered(ack.process, ack.sent)
}

/// The last delivery, if the message's only acks came before it and met a fault.
pub(super) fn unanswered_last_delivery(trace: &Trace, message: &Message) -> Option<Time> {
    let (first_ack, _) = message.settlement_sent?;
    let last = delivery_number(message, most_deliveries(trace)).filter(|&last| first_ack < last)?;
    let mut acks = trace.settlements.iter().filter(|ack| ack.covers(message.position));
    acks.all(|ack| ack.sent < last && !is_clean(trace, ack)).then_some(last)
}

pub(super) fn stranding<'h>(trace: &Trace<'h>, message: &Message<'h>) -> Option<Cause<'h>> {
    let cause = match delivery_number(message, most_deliveries(trace)) {
        Some(last) => message.causes.iter().copied().find(|cause| cause.at >= last && cause.route != Route::Slowed),
        None => swallowed(trace, message),
    };
    cause.filter(|cause| {
        message.resolved.is_none_or(|resolved| cause.at < resolved) || may_be_unsettled(trace, message, cause.at)
    })
}

/// The ack floor passes an exhausted message too, and the server confirms an ack that comes too late. So a rescue
/// is taken at its word, unless an ack had got through by this time.
fn may_be_unsettled(trace: &Trace, message: &Message, at: Time) -> bool {
    let mut acks = trace.settlements.iter().filter(|ack| ack.position == message.position && ack.sent < at);
    let is_lettered = message.letters.last().is_some_and(|letter| message.resolved.is_some_and(|at| at < letter.sent));
    let was_rescued = is_lettered || message.attempts.len() > message.deliveries.len();
    message.settled.is_none()
        || was_rescued && acks.all(|ack| ack.confirmed.is_none_or(|confirmed| confirmed > at) && !is_clean(trace, ack))
}

/// The fault that swallowed its last deliveries, from when it shows that the broker has given it up.
fn swallowed<'h>(trace: &Trace<'h>, message: &Message) -> Option<Cause<'h>> {
    let last_seen = message.deliveries.last().map_or(message.published, |last| last.at);
    let fault = trace
        .faults
        .iter()
        .find(|fault| !trace.is_mild(fault) && (fault.span.to > last_seen || fault.leaves_silence()))?;
    let given_up = trace.observations.iter().find(|(at, state)| {
        *at > last_seen + trace.policy.ack_wait()
            && state.next.iter().all(|next| next.partition == message.position.partition)
            && state.awaiting_ack == 0
            && state.delivered >= message.position.offset
    });
    let given_up = given_up.map(|(at, _)| *at).filter(|&at| may_be_unsettled(trace, message, at));
    // A rescue may store its dead letter, and acknowledge, before Ackid next asks the broker.
    let rescued = message.letters.first().map(|letter| letter.sent).filter(|&sent| {
        sent > run_out(trace, message, NEVER) && message.settlement_sent.is_none_or(|(ack, _)| ack > sent)
    });
    let at = rescued.into_iter().chain(given_up).filter(|&at| fault.span.from < at).min()?;
    Some(fault.blow().reaching(at, Route::LostDelivery))
}
