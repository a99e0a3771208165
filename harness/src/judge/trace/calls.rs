//! Follows each call from its start to its answer.

use std::collections::{HashMap, HashSet};

use super::{
    message::Message,
    sorted::{Hold, Trace},
    work::Attempt,
};
use crate::model::{Answer, NEVER, ProcessId, Span, Time};

/// A scenario may hold this many calls of a message, whatever its policy.
const SHORTEST_ROUND: usize = 3;

#[derive(Default)]
pub(super) struct Calls {
    open: HashMap<u64, OpenCall>,
    held_batches: HashSet<u64>,
    /// The processes that have had an attempt fail.
    pub(super) failed: HashSet<ProcessId>,
}

/// Where a call that has no answer yet stands. A batch is noted in its process, and as a hold, for one call only.
struct OpenCall {
    process: ProcessId,
    in_process: Option<usize>,
    in_message: Option<(usize, usize)>,
    hold: Option<usize>,
}

/// What a call is about.
pub(super) struct Call {
    pub(super) id: u64,
    pub(super) message: Option<usize>,
    pub(super) is_held: bool,
    pub(super) is_collateral: bool,
}

pub(super) struct Ending<'h> {
    pub(super) ended: Time,
    pub(super) reported: Time,
    pub(super) answer: Answer,
    pub(super) status: Option<u16>,
    pub(super) error: Option<&'h str>,
}

impl Calls {
    pub(super) fn start<'h>(&mut self, trace: &mut Trace<'h>, call: Call, attempt: Attempt<'h>) {
        let is_first = attempt.batch.is_none_or(|first| first == call.id);
        let is_held = call.is_held && attempt.batch.is_none_or(|batch| self.held_batches.insert(batch));
        let is_circling = is_held && call.message.is_some_and(|message| is_circling(trace, &trace.messages[message]));
        let Some(process) = trace.processes.get_mut(&attempt.process) else { return };
        let span = Span { from: attempt.started, to: NEVER };
        let (in_process, hold) = (is_first.then_some(process.attempts.len()), is_held.then_some(trace.holds.len()));
        process.attempts.extend(is_first.then_some(span));
        trace.holds.extend(is_held.then_some(Hold {
            process: attempt.process,
            span,
            is_circling,
            is_shared: attempt.batch.is_some(),
        }));
        let list =
            call.message.map_or(&mut trace.strays, |message| list_of(&mut trace.messages[message], call.is_collateral));
        let in_message = call.message.map(|message| (message, list.len()));
        list.push(attempt);
        self.open.insert(call.id, OpenCall { process: attempt.process, in_process, in_message, hold });
    }

    pub(super) fn end<'h>(&mut self, trace: &mut Trace<'h>, call: u64, ending: Ending<'h>) {
        let Ending { ended: at, reported, answer, status, error } = ending;
        let Some(open) = self.open.remove(&call) else { return };
        if let Some(span) =
            trace.processes.get_mut(&open.process).and_then(|own| own.attempts.get_mut(open.in_process?))
        {
            span.to = at.max(span.from);
        }
        if let Some(hold) = open.hold {
            trace.holds[hold].span.to = at.max(trace.holds[hold].span.from);
        }
        self.failed.extend((answer != Answer::Ok).then_some(open.process));
        if let Some((message, index)) = open.in_message
            && let Some(attempt) = list_of(&mut trace.messages[message], answer == Answer::Collateral).get_mut(index)
        {
            *attempt =
                Attempt { ended: at.max(attempt.started), reported, answer: Some(answer), status, error, ..*attempt };
        }
    }
}

fn list_of<'m, 'h>(message: &'m mut Message<'h>, is_collateral: bool) -> &'m mut Vec<Attempt<'h>> {
    if is_collateral { &mut message.collateral } else { &mut message.attempts }
}

/// A message has one round of attempts, one more after each fault or signal, and one more once it is used up.
fn is_circling(trace: &Trace, message: &Message) -> bool {
    let Some(first) = message.attempts.first() else { return false };
    let faults = trace.faults.iter().filter(|fault| fault.span.to > first.started).count();
    let signals = trace.processes.values().flat_map(|process| &process.signals);
    let is_used_up = message.attempts.iter().take(trace.limit).all(|attempt| attempt.is(Answer::Retryable));
    let rounds = 1 + faults + signals.filter(|(at, _)| *at > first.started).count() + usize::from(is_used_up);
    message.attempts.len() >= rounds * trace.limit.max(SHORTEST_ROUND)
}

/// A transaction ends at its first failure, so one that seems to hold a single message may have been meant for all
/// that its process had yet to handle.
pub(super) fn doubt_lone_failures(trace: &mut Trace) {
    let is_waiting = |message: &Message, failed: &Attempt| {
        let is_done = |attempt: &Attempt| attempt.ended < failed.started && !attempt.may_be_retried();
        message.deliveries.iter().any(|delivery| delivery.process == failed.process && delivery.at < failed.started)
            && !message.attempts.iter().any(|attempt| is_done(attempt) && !attempt.is_shared_failure())
    };
    for own in 0..trace.messages.len() {
        for index in 0..trace.messages[own].attempts.len() {
            let attempt = trace.messages[own].attempts[index];
            let mut others = trace.messages.iter().enumerate().filter(|(other, _)| *other != own);
            if attempt.batch.is_none()
                && !attempt.is(Answer::Ok)
                && others.any(|(_, other)| is_waiting(other, &attempt))
            {
                trace.messages[own].attempts[index].batch = Some(u64::MAX - attempt.started.as_micros() as u64);
            }
        }
    }
}
