//! Why an instance that is running and connected stopped making calls.

use super::case::{Case, causes, s, tries};
use crate::{
    judge::trace::{Attempt, Message, Process},
    model::{Answer, Downstream, NEVER, ProcessId, Time},
};

causes! {
    "downstream-not-reconnected" on STOPPING by downstream:
        "A broken connection to the database or the store is never replaced",
        "Throw a connection away when it fails, and open a new one for the next try.";
    "no-rollback" on STOPPING by no_rollback:
        "After one transaction has failed, no write reaches the table any more",
        "Roll a failed transaction back before its connection is used again.";
    "takes-too-many" on [NoLoss] by takes_too_many:
        "The consumer takes more messages than it can start, and they use up their deliveries waiting",
        "Take only as many as you have free workers for, and handle or dead-letter what the MAX_DELIVERIES advisory names.";
    "wears-out" on STOPPING by wears_out:
        "The work stops after many failed calls",
        "Look for something that a call takes and only a success gives back, such as a buffer, a slot or a connection.";
    "partition-stays-paused" on STOPPING by stays_paused:
        "An instance stops fetching a partition that it still owns",
        "Resume each partition that was paused: after a back-off, and after a rebalance also those that were kept.";
    "partition-has-no-worker" on STOPPING by no_worker:
        "A partition is assigned and fetched, and nothing works on it",
        "Start a worker for every partition at every assignment, and give workers back when partitions are revoked.";
}

/// No scenario has this many failures unless it is there to wear the subject out.
const MANY_FAILURES: usize = 100;

fn calls_of<'a, 'h>(case: &Case<'a, 'h>, id: ProcessId) -> impl Iterator<Item = (&'a Message<'h>, &'a Attempt<'h>)> {
    let at = case.at;
    let all = case.facts.messages.iter().flat_map(|message| tries(message).map(move |attempt| (message, attempt)));
    all.filter(move |(_, attempt)| attempt.process == id && attempt.started < at)
}

/// The message that waits, with the running process that was last given it.
fn held<'a, 'h>(case: &Case<'a, 'h>) -> Option<(&'a Message<'h>, ProcessId, &'a Process<'h>)> {
    let message = case.first_due()?;
    let holder = message.deliveries.iter().rfind(|delivery| delivery.at < case.at)?.process;
    Some((message, holder, case.process(holder).filter(|process| case.is_running(process))?))
}

fn last_call<'a, 'h>(case: &Case<'a, 'h>, id: ProcessId) -> Option<&'a Attempt<'h>> {
    calls_of(case, id).map(|(_, attempt)| attempt).max_by_key(|attempt| attempt.started)
}

fn downstream(case: &Case) -> Option<String> {
    let (_, holder, process) = held(case)?;
    let (fault, hit) = case.last_fault(|fault| fault.fault.is_on_the_downstream())?;
    let is_silent = last_call(case, holder).is_some_and(|last| last.started < fault.span.to);
    // A write for a message that has its row may fail before it reaches the table.
    let is_seen = case.facts.setup.claims.main() != Downstream::Postgres || case.first_unsettled()?.succeeded.is_none();
    (is_silent && is_seen && process.started < hit && fault.span.to < case.at)
        .then(|| format!("No write arrived after the fault \"{}\" had ended at {}.", fault.fault, s(fault.span.to)))
}

fn no_rollback(case: &Case) -> Option<String> {
    let (message, holder, _) = held(case).filter(|_| case.facts.setup.claims.main() == Downstream::Postgres)?;
    let last = last_call(case, holder).filter(|last| last.is(Answer::Permanent) || last.is(Answer::Retryable))?;
    // One that is stuck in its own retry would not come back for the message.
    let is_trying = message.deliveries.len() > 1 || !message.naks.is_empty();
    (is_trying && !case.follows_a_fault())
        .then(|| format!("A write failed at {}. Messages kept coming, and no other write arrived.", s(last.ended)))
}

fn takes_too_many(case: &Case) -> Option<String> {
    let message = case.message.filter(|message| message.is_dropped_untried())?;
    let is_busy = |id: ProcessId, at: Time| {
        let open = calls_of(case, id).filter(|(_, attempt)| attempt.ended > at && attempt.ended < NEVER);
        open.count() >= case.facts.policy.concurrency()
    };
    let count = message.deliveries.len();
    (count > 0 && message.deliveries.iter().all(|delivery| is_busy(delivery.process, delivery.at)))
        .then(|| format!("Each of its {count} deliveries went to an instance whose workers had other calls to make."))
}

fn wears_out(case: &Case) -> Option<String> {
    let (_, holder, _) = held(case).filter(|_| !case.follows_a_fault())?;
    let failures = calls_of(case, holder).filter(|(_, attempt)| attempt.is(Answer::Retryable)).count();
    let last = last_call(case, holder).filter(|last| last.ended + case.facts.setup.timeouts.recovery / 2 < case.at)?;
    (failures >= MANY_FAILURES)
        .then(|| format!("It made its last call at {}, with no fault, after {failures} had failed.", s(last.started)))
}

/// It has a call open or a message half done, which may be what holds up the rest.
fn is_occupied(case: &Case, id: ProcessId) -> bool {
    calls_of(case, id)
        .any(|(message, attempt)| attempt.ended > case.at || message.is_due_at(case.at) && message.forwards.is_empty())
}

fn stays_paused(case: &Case) -> Option<String> {
    let message = case.first_due().filter(|_| case.is_log() && !case.follows_a_fault())?;
    let copy = message.forwards.last().and_then(|forward| forward.position);
    let partition = copy.unwrap_or(message.position).partition;
    if message.deliveries.iter().any(|delivery| delivery.copy == copy && delivery.at < case.at) {
        return None;
    }
    let (id, owner) = case.facts.processes.iter().find(|(_, process)| {
        let share = process.assignments.iter().rfind(|(at, _)| *at < case.at);
        case.is_running(process) && share.is_some_and(|(_, share)| share.contains(&partition))
    })?;
    let name = case.facts.setup.inputs.partition(partition);
    let kept = owner.assignments.windows(2).rfind(|pair| {
        pair[1].0 < case.at && pair[1].1.len() < pair[0].1.len() && pair.iter().all(|(_, own)| own.contains(&partition))
    });
    let own_calls = || calls_of(case, *id);
    let failed =
        own_calls().filter(|(own, attempt)| own.position.partition == partition && attempt.is(Answer::Retryable));
    let works_elsewhere = own_calls().any(|(_, attempt)| attempt.started > message.published);
    let after = match (kept, failed.map(|(_, attempt)| attempt.ended).max()) {
        _ if is_occupied(case, *id) => return None,
        (Some(pair), _) => format!("kept {name} through the rebalance at {}", s(pair[1].0)),
        (None, Some(failed)) if works_elsewhere => format!("had a call for {name} fail at {}", s(failed)),
        _ => return None,
    };
    Some(format!("Instance {} {after}, and fetched none of its newer messages.", owner.instance))
}

fn no_worker(case: &Case) -> Option<String> {
    let (message, holder, process) = held(case).filter(|(own, ..)| case.is_log() && tries(own).next().is_none())?;
    let assignments: Vec<_> = process.assignments.iter().filter(|(at, _)| *at < message.deliveries[0].at).collect();
    let (assigned, partition) = (assignments.last()?.0, message.position.partition);
    let since = || calls_of(case, holder).filter(|(_, attempt)| attempt.started > assigned);
    let is_idle = since().all(|(own, _)| own.position.partition != partition);
    // A write can fail before it reaches a database or a store.
    let is_seen = !case.facts.setup.claims.main().is_tapped();
    (is_idle && is_seen && !is_occupied(case, holder) && (assignments.len() > 1 || since().next().is_some())).then(
        || {
            let (name, count) = (case.facts.setup.inputs.partition(partition), assignments.len());
            format!(
                "Instance {} made no call for {name} after its assignment {count}, at {}.",
                process.instance,
                s(assigned)
            )
        },
    )
}
