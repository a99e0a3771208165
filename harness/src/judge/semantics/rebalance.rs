//! Tells the rebalances that Ackid or the broker brought about from those that the subject chose.

use crate::{
    judge::{
        cause::{Blow, BlowKind},
        trace::{Message, Process, Trace},
    },
    model::{DISCOVERY, Event, NEVER, ProcessId, Signal, Span, Time},
};

/// A process left its generation, or was assigned in a new one.
pub(super) struct Rebalance<'h> {
    pub(super) at: Time,
    pub(super) process: ProcessId,
    /// `None` if it left.
    pub(super) partitions: Option<&'h [i32]>,
    /// `None` if the subject chose it.
    pub(super) blow: Option<Blow<'h>>,
}

/// In order of time.
pub(super) fn rebalances<'h>(trace: &Trace<'h>) -> Vec<Rebalance<'h>> {
    let mut found = Vec::new();
    for (&id, process) in &trace.processes {
        let left =
            process.joins.iter().map(|join| join.from).chain(process.regroups.iter().copied()).map(|at| (at, None));
        let steps = left.chain(process.assignments.iter().map(|&(at, partitions)| (at, Some(partitions))));
        found.extend(steps.map(|(at, partitions)| Rebalance { at, process: id, partitions, blow: None }));
    }
    found.sort_by_key(|step| step.at);
    let provocations = provocations(trace);
    let stable = trace.memberships.iter().filter(|membership| membership.is_balanced());
    let stable: Vec<_> = stable.map(|membership| membership.span.from).collect();
    let times: Vec<_> = found.iter().map(|step| step.at).collect();
    for step in &mut found {
        let since = stable[..stable.partition_point(|&from| from < step.at)].last().copied().unwrap_or_default();
        let earlier = &provocations[..provocations.partition_point(|(blow, _)| blow.at <= step.at)];
        let began = times[times.partition_point(|&at| at <= since)..].first().map_or(step.at, |&at| at.min(step.at));
        // A group for retry topics may come to rest later than the subject's own.
        let is_aside = trace.processes[&step.process].regroups.contains(&step.at);
        // A client may notice a blow at any later time, so it accounts for everything until the group is next stable.
        let latest = earlier.iter().rfind(|(blow, wake)| match blow.kind {
            BlowKind::UsedUp => began < *wake,
            _ => {
                blow.at >= since
                    || step.at < *wake
                    || is_aside && step.at < blow.at + trace.policy.session_timeout() * 2
            }
        });
        step.blow = latest.map(|(blow, _)| *blow).or_else(|| held_up(trace, Span { from: since, to: step.at }));
    }
    found
}

/// What may lead to a rebalance, in order of time, each with the end of its wake.
fn provocations<'h>(trace: &Trace<'h>) -> Vec<(Blow<'h>, Time)> {
    // The group misses a member after one session timeout, and the others hear of that within another.
    let length = trace.policy.session_timeout() * 2;
    let wake = |end: Time| end + length + trace.stall(end, end + length);
    let mut found: Vec<_> = trace.blows.iter().map(|blow| (*blow, wake(blow.at))).collect();
    let faults = trace.faults.iter().filter(|fault| fault.is_blanket() && !trace.is_mild(fault));
    found.extend(faults.map(|fault| (fault.blow(), wake(fault.span.to))));
    let mut add = |at, process, kind, wake| found.push((Blow { at, process, kind }, wake));
    for (&id, process) in &trace.processes {
        process.pauses().for_each(|pause| add(pause.to, Some(id), BlowKind::Signal(Signal::Pause), wake(pause.to)));
        if !follows_own_exit(trace, process) {
            add(process.started, Some(id), BlowKind::Start, process.started);
        }
    }
    for record in trace.records.iter().filter(|record| matches!(record.event, Event::Grown { .. } | Event::Recreated)) {
        add(record.at, None, BlowKind::Growth, noticed_by_all(trace, record.at));
    }
    // Joining afresh is one way to return to a message.
    trace.messages.iter().filter_map(Message::owed).for_each(|owed| add(owed.from, None, BlowKind::UsedUp, owed.to));
    found.sort_by_key(|(blow, _)| blow.at);
    found
}

/// Each member that ran before a change of the source finds it in its own time, and may then rejoin a stable group.
fn noticed_by_all(trace: &Trace, changed: Time) -> Time {
    let unaware = trace.processes.values().filter(|process| process.started < changed);
    unaware.map(|process| process.exited.unwrap_or(NEVER)).fold(changed, Time::max).min(changed + DISCOVERY)
}

/// It replaces a process that exited with nothing done to it.
fn follows_own_exit(trace: &Trace, process: &Process) -> bool {
    let mut runs = trace.processes.values();
    let earlier = runs.rfind(|run| run.instance == process.instance && run.started < process.started);
    earlier.and_then(Process::quit).is_some_and(|quit| trace.blows_within(Span::at(quit)).is_empty())
}

/// A stall can keep a member from its heartbeats, and a call from its next poll. Heartbeats must go on during a call.
fn held_up<'h>(trace: &Trace<'h>, span: Span) -> Option<Blow<'h>> {
    let held = trace.processes.keys().find_map(|&id| {
        let (hold, blow) = trace.overlong_hold(id, span, trace.policy.max_poll_interval())?;
        (!hold.is_circling).then_some(blow)
    });
    let is_stalled = trace.stall(span.from, span.to) >= trace.policy.session_timeout() / 2;
    is_stalled.then_some(Blow { at: span.to, process: None, kind: BlowKind::Stall }).or(held)
}
