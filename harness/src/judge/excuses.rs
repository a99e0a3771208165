//! Finds what Ackid and the broker did to a message, and which of its repeats that excuses.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use super::{
    cause::{Blow, BlowKind, Cause, Excuse, Route},
    downstream,
    semantics::Rules,
    trace::{Attempt, Delivery, Injected, Letter, Message, Process, Trace},
};
use crate::model::{Answer, Fault, NEVER, ProcessId, Request, RequestFault, Signal, Span, TICK, Time};

/// How long a request or an answer may be under way on loopback, measured stalls aside.
pub(super) const IN_TRANSIT: Duration = Duration::from_millis(250);
/// Of a request to a downstream, in any client that is set up sensibly.
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(1);
/// How long the bytes that a fault has held take to flow once it is healed.
const FLUSH: Duration = Duration::from_millis(100);

/// In order of time.
pub(super) fn causes<'h>(trace: &Trace<'h>, rules: &dyn Rules<'h>, message: &Message) -> Vec<Cause<'h>> {
    let taken = message.deliveries.first().map(|first| first.at);
    let Some(from) = taken.into_iter().chain(message.attempts.first().map(|first| first.started)).min() else {
        return Vec::new();
    };
    // Loose mode may commit first, and then the message is still open until it is resolved.
    let settled = message.shown_settled.filter(|&settled| !rules.may_forget(trace, settled));
    let open = Span { from, to: settled.zip(message.resolved).map_or(NEVER, |(one, other)| one.max(other)) };
    let mut found = Vec::new();
    if !trace.faults.is_empty() || !trace.blows.is_empty() {
        found.extend(on_holders(trace, message, open).into_iter().filter(|cause| cause.at <= open.to));
        for delivery in &message.deliveries {
            let blow = kept_back(trace, message, delivery, open.to);
            found.extend(blow.into_iter().flat_map(|blow| delivery.out_of_turn(blow, Route::KeptBack)));
        }
    }
    let writes = message.letters.iter().chain(message.forwards.iter().map(|forward| &forward.write));
    let failures = writes.filter_map(|write| failure_of(trace, write));
    let timeouts = kept_waiting(trace, message).into_iter().map(|blow| blow.reaching(blow.at, Route::Direct));
    found.extend(failures.chain(timeouts).filter(|cause| cause.at <= open.to));
    found.extend(rules.causes(trace, message, open));
    found.extend(downstream::causes(message));
    found.sort_by_key(|cause| cause.at);
    found
}

fn failure_of<'h>(trace: &Trace<'h>, letter: &Letter) -> Option<Cause<'h>> {
    let at = letter.faulted?;
    Some(trace.blow_on_request(letter.process, at, trace.is_faulted(letter.sent, at)).reaching(at, Route::FailedEnding))
}

/// The blows on processes that had the message, and each fault that was in force while one did.
fn on_holders<'h>(trace: &Trace<'h>, message: &Message, open: Span) -> Vec<Cause<'h>> {
    let mut holders = BTreeMap::new();
    let deliveries = message.deliveries.iter().map(|delivery| (delivery.process, delivery.at));
    for (process, at) in deliveries.clone().chain(message.attempts.iter().map(|one| (one.process, one.started))) {
        holders.entry(process).and_modify(|since: &mut Time| *since = at.min(*since)).or_insert(at);
    }
    let hit = trace.blows_within(open).iter();
    let hit = hit.filter(|blow| blow.process.and_then(|id| holders.get(&id)).is_some_and(|&since| since < blow.at));
    let mut found: Vec<_> = hit.map(|blow| blow.reaching(blow.at, Route::Direct)).collect();
    for fault in trace.faults.iter().filter(|fault| fault.is_blanket()) {
        let since = holders.iter().filter(|(id, _)| fault.is_aimed_at(**id)).map(|(_, since)| *since).min();
        let at = since.filter(|&since| since < fault.span.to).map(|since| fault.span.from.max(since + TICK));
        let route = if trace.is_mild(fault) { Route::Slowed } else { Route::Direct };
        found.extend(at.map(|at| fault.blow().reaching(at, route)));
    }
    for (id, taken) in deliveries.chain(holders) {
        let Some((at, signal)) = trace.processes.get(&id).and_then(|process| process.stopped_by(taken)) else {
            continue;
        };
        found
            .push(Blow { at, process: Some(id), kind: BlowKind::Signal(signal) }.reaching(taken + TICK, Route::Direct));
    }
    found
}

/// What a fault has held up arrives as the fault ends, when the message may have been handled elsewhere.
fn kept_back<'h>(trace: &Trace<'h>, message: &Message, delivery: &Delivery, done: Time) -> Option<Blow<'h>> {
    let fault = trace.faults.iter().find(|fault| {
        let hits_fetches = matches!(fault.fault, Fault::Request(RequestFault { request: Request::Fetch, .. }));
        let healed = fault.span.to;
        let slack = FLUSH + trace.stall(healed.min(delivery.at), healed.max(delivery.at).min(trace.end));
        (fault.may_delay() && !trace.is_mild(fault) || hits_fetches && !fault.fired.is_empty())
            && fault.is_aimed_at(delivery.process)
            && fault.span.from < done.min(delivery.at)
            && message.published < healed
            && healed.abs_diff(delivery.at) <= slack
    });
    fault.map(Injected::blow)
}

/// One for each time that the message came back, if a cause had reached it since it last came.
pub(super) fn excuses<'h>(trace: &Trace<'h>, rules: &dyn Rules<'h>, message: &Message<'h>) -> Vec<Excuse<'h>> {
    if message.causes.is_empty() && message.stranding.is_none() && message.forwards.len() < 2 {
        return Vec::new();
    }
    let rereads = rules.rereads(trace, message).into_iter().map(|index| &message.attempts[index]);
    let mut arrivals: Vec<_> = message.deliveries.iter().map(|delivery| (delivery.copy, delivery.at, None)).collect();
    arrivals.extend(rereads.map(|attempt| (None, attempt.started, Some(attempt.process))));
    arrivals.sort_unstable();
    let (mut found, mut rescuers) = (from_memory(trace, message), Vec::new());
    let spent: BTreeSet<_> = found.iter().map(|excuse| excuse.cause.at).collect();
    let is_usable = |cause: &&Cause| cause.route != Route::Slowed && !spent.contains(&cause.at);
    // Each copy in a retry topic may come back by itself.
    for pair in arrivals.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
        let ((_, earlier, _), (_, at, reader)) = (pair[0], pair[1]);
        if !rules.retries_in_process()
            && !trace.has_retry_topics()
            && reader.is_none()
            && message.failed_within(earlier..at)
        {
            continue;
        }
        let later = &message.causes[message.causes.partition_point(|cause| cause.at <= earlier)..];
        let cause = later.iter().take_while(|cause| cause.at <= at).find(is_usable);
        // Every process hears that a message is stranded, and may read it once.
        let stranding = message.stranding.filter(|_| reader.is_some() && !rescuers.contains(&reader));
        rescuers.push(reader);
        found.extend(cause.copied().or(stranding).map(|cause| Excuse { cause, at }));
    }
    let twins = doubted_writes(trace, message, message.forwards.iter().map(|forward| &forward.write));
    found.extend(twins.into_iter().chain(downstream::twins(message)).map(|cause| Excuse { cause, at: cause.at }));
    found.sort_by_key(|excuse| excuse.at);
    found
}

/// The repeats that need no redelivery, since the process was kept from finishing a message that it still has.
fn from_memory<'h>(trace: &Trace<'h>, message: &Message<'h>) -> Vec<Excuse<'h>> {
    let (mut found, stalled) = (Vec::<Excuse>::new(), kept_waiting(trace, message));
    let mut latest = BTreeMap::new();
    for attempt in &message.attempts {
        let (Some(first), at) = (latest.insert(attempt.process, attempt), attempt.started) else { continue };
        let since = &message.deliveries[message.deliveries_by(first.started)..message.deliveries_by(at)];
        if since.iter().any(|delivery| delivery.process == first.process) {
            continue;
        }
        let later = &message.causes[message.causes.partition_point(|cause| cause.at <= first.ended)..];
        let failure = later.iter().take_while(|cause| cause.at < at).find(|cause| cause.route == Route::FailedEnding);
        let frozen = freeze_within(trace, first.process, Span { from: first.started, to: first.ended });
        let frozen = frozen.or(stalled.iter().copied().find(|blow| blow.at == first.ended));
        let frozen = frozen.filter(|blow| blow.at < at && found.iter().all(|excuse| excuse.cause.blow.at != blow.at));
        let lost = lost_answer(trace, first).map(|blow| blow.reaching(at, Route::FailedEnding));
        let cause = match since {
            [] => failure.copied().or(frozen.map(|blow| blow.reaching(blow.at, Route::Direct))),
            // Another process took it over meanwhile, and the same freeze excuses that too.
            _ => frozen.map(|blow| blow.reaching(at, Route::Direct)),
        };
        found.extend(cause.or(lost).map(|cause| Excuse { cause, at }));
    }
    found
}

/// The fault that may have kept a process from hearing that this attempt had committed.
fn lost_answer<'h>(trace: &Trace<'h>, attempt: &Attempt) -> Option<Blow<'h>> {
    let heard = attempt.reported + IN_TRANSIT;
    let mut faults = trace.faults.iter().filter(|fault| fault.fault.is_on_the_downstream() && !fault.fired.is_empty());
    faults
        .find(|fault| fault.span.overlaps(attempt.started, heard + trace.stall(attempt.started, heard)))
        .map(Injected::blow)
}

/// A request times out while its process is frozen, though the answer is waiting to be read.
fn freeze_within<'h>(trace: &Trace, id: ProcessId, request: Span) -> Option<Blow<'h>> {
    let mut pauses = trace.processes.get(&id)?.pauses();
    let pause = pauses.find(|pause| request.from < pause.from + IN_TRANSIT && pause.from < request.to + IN_TRANSIT)?;
    Some(Blow { at: pause.from, process: Some(id), kind: BlowKind::Signal(Signal::Pause) })
}

/// A request also times out while Ackid is too stalled to take it or to answer.
fn kept_waiting<'h>(trace: &Trace, message: &Message) -> Vec<Blow<'h>> {
    let Some((_, repeated)) = message.attempts.split_last().filter(|(_, earlier)| !earlier.is_empty()) else {
        return Vec::new();
    };
    let long = trace.stalls.iter().filter(|stall| stall.to - stall.from >= SHORTEST_TIMEOUT);
    let hit = long.filter_map(|stall| {
        repeated.iter().find(|attempt| stall.from < attempt.ended && attempt.started < stall.to + IN_TRANSIT)
    });
    hit.map(|attempt| Blow { at: attempt.ended, process: None, kind: BlowKind::Stall }).collect()
}

/// An attempt that followed one which had decided the message.
pub(super) struct Repeat<'h> {
    pub(super) at: Time,
    pub(super) after: Answer,
    pub(super) excuse: Option<Excuse<'h>>,
}

/// Each spends the latest excuse that is left.
pub(super) fn repeats<'m, 'h>(message: &'m Message<'h>) -> impl Iterator<Item = Repeat<'h>> + 'm {
    let (mut unspent, mut coming) = (Vec::new(), message.excuses.iter().copied().peekable());
    message.attempts.windows(2).filter_map(move |pair| {
        let after = pair[0]
            .answer
            .filter(|answer| matches!(answer, Answer::Ok | Answer::Permanent) && !pair[0].is_shared_failure())?;
        let at = pair[1].started;
        unspent.extend(std::iter::from_fn(|| coming.next_if(|excuse| excuse.at <= at)));
        Some(Repeat { at, after, excuse: unspent.pop() })
    })
}

/// The causes that each allow one more copy of the message's dead letter.
pub(super) fn extra_letters<'h>(trace: &Trace<'h>, message: &Message<'h>) -> Vec<Cause<'h>> {
    let mut found: Vec<_> = message.excuses.iter().map(|excuse| excuse.cause).collect();
    found.extend(doubted_writes(trace, message, message.letters.iter()));
    // Every process hears that a message is stranded.
    if let Some(cause) = message.stranding {
        let is_left = |run: &&Process| run.signalled(Signal::Kill).or(run.exited).is_none_or(|gone| gone > cause.at);
        found.extend(trace.processes.values().filter(is_left).map(|_| cause));
    }
    found
}

/// What kept its writer from knowing whether a write was stored, for each that another followed.
fn doubted_writes<'w, 'h>(
    trace: &Trace<'h>,
    message: &Message,
    writes: impl DoubleEndedIterator<Item = &'w Letter<'w>> + Clone,
) -> Vec<Cause<'h>> {
    let (mut found, mut freezes) = (Vec::new(), Vec::new());
    for (letter, next) in writes.clone().rev().skip(1).zip(writes.rev()) {
        let answered = letter.confirmed.or(letter.faulted).unwrap_or(trace.end);
        let under_way = Span { from: letter.sent, to: answered + IN_TRANSIT };
        let frozen = freeze_within(trace, letter.process, Span { to: answered, ..under_way });
        let frozen = frozen.filter(|blow| !freezes.contains(&blow.at));
        freezes.extend(frozen.map(|blow| blow.at));
        let faulted = failure_of(trace, letter).map(|cause| cause.blow);
        let is_cut = |blow: &&Blow| blow.process == Some(letter.process) && !matches!(blow.kind, BlowKind::Signal(_));
        let cut = trace.blows_within(under_way).iter().find(is_cut).copied();
        // A client may keep writes that have timed out, and send them together once it is connected again.
        let failed = message.attempts.iter().map(|attempt| attempt.ended).rfind(|&ended| ended < letter.sent);
        let waiting = failed.filter(|_| next.sent < answered).unwrap_or(letter.sent);
        let slowed = trace
            .faults
            .iter()
            .find(|fault| fault.is_blanket() && !trace.is_mild(fault) && fault.span.overlaps(waiting, answered));
        let blow = faulted.or(frozen).or(cut).or(slowed.map(Injected::blow));
        found.extend(blow.map(|blow| blow.reaching(letter.sent, Route::Direct)));
    }
    found
}
