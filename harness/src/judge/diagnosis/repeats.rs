//! Why a message that was handled was handled again.

use std::time::Duration;

use super::case::{Case, causes, s};
use crate::{
    judge::trace::{Attempt, Delivery, Message},
    model::{Answer, Time},
};

causes! {
    "joins-no-group" on [NoRepeat, Exclusive, Monotonic, InProcess, Backoff, Attempts, PermanentOnce] by no_group:
        "Instances read the source without joining a group",
        "Subscribe to the topic in place of assigning its partitions, so that the group shares them out.";
    "no-queue-group" on [NoRepeat] by no_queue_group:
        "Every instance gets every message",
        "Have the instances share one durable, and subscribe to a push consumer in a queue group.";
    "durable-made-anew" on [NoRepeat] by made_anew:
        "Each start begins with a new durable",
        "Bind to the durable if it exists. Never delete it, and keep its name.";
    "stops-polling" on [NoRepeat, Eventually, Progress] by stops_polling, KeepMessage:
        "An instance does not poll while it works, so its group drops it before it can commit",
        "Keep polling during long work, or fetch no more than can be finished between two polls.";
    "lease-runs-out" on [NoRepeat, Eventually, NoLoss] by lease_runs_out, KeepMessage:
        "AckWait runs out while an instance has the message",
        "Send in-progress acks from its delivery on, also while it waits, and ack as soon as it is done.";
    "resumes-from-own-position" on [NoRepeat] by own_position:
        "After an assignment, an instance reads from an offset of its own, not from the group's commit",
        "Forget a partition's position when it is revoked, and start from the commit.";
    "rejoins-before-commit" on [NoRepeat] by rejoins:
        "An instance leaves its group with handled messages uncommitted",
        "Commit before leaving or subscribing again, and rejoin only when the group asks for it.";
    "seeks-too-far" on [NoRepeat] by seeks_too_far:
        "A seek after a failure goes back over messages that were handled",
        "Seek only the failed message's partition, to exactly its offset, and only once.";
    "repeats-from-memory" on [NoRepeat] by from_memory:
        "A call that succeeded is made again, with no new delivery",
        "Keep the call out of any loop that retries a commit, an ack or a connection.";
}

/// The first call, the repeat, and the delivery between them if there is one.
fn repeat<'a, 'h>(case: &Case<'a, 'h>) -> Option<(&'a Message<'h>, &'a Attempt<'h>, Option<&'a Delivery>)> {
    let message = case.message?;
    let first = message.attempts.iter().find(|attempt| attempt.is(Answer::Ok))?;
    let again = case.call()?;
    let mut own = message.deliveries.iter().filter(|delivery| delivery.process == again.process);
    let delivery = own.rfind(|one| one.at < again.started && (one.at > first.started || one.process != first.process));
    Some((message, first, delivery))
}

fn no_group(case: &Case) -> Option<String> {
    let processes = || case.facts.processes.values();
    let running = processes().filter(|process| case.is_running(process)).count();
    (case.is_log() && running > 1 && processes().all(|process| process.joins.is_empty()))
        .then(|| format!("{running} instances were fetching, and none had asked to join."))
}

fn no_queue_group(case: &Case) -> Option<String> {
    let (message, _, again) = repeat(case).filter(|_| !case.is_log())?;
    let again = again?;
    let is_twin = |other: &&Delivery| other.count == again.count && other.process != again.process;
    let mut twins = message.deliveries.iter().filter(is_twin);
    let twin = twins.find(|twin| case.process(twin.process).is_some_and(|process| case.is_running(process)))?;
    let [one, other] = [twin, again].map(|delivery| case.facts.instance(delivery.process));
    Some(format!("Delivery {} went to instance {one} and to instance {other}.", again.count))
}

fn made_anew(case: &Case) -> Option<String> {
    let (message, _, again) = repeat(case).filter(|_| !case.is_log())?;
    let (again, settled) = (again.filter(|again| again.count == 1)?, message.settled?);
    let started = case.process(again.process)?.started;
    (settled < started).then(|| format!("After the start at {}, it came as delivery 1 again.", s(started)))
}

fn stops_polling(case: &Case) -> Option<String> {
    let (message, policy) = (case.first_unsettled().filter(|_| case.is_log())?, &case.facts.policy);
    let limit = policy.session_timeout().min(policy.max_poll_interval());
    message.deliveries.windows(2).filter(|pair| pair[1].at < case.at).find_map(|pair| {
        let (process, from, to) = (case.process(pair[0].process)?, pair[0].at, pair[1].at);
        let calls = process.attempts.iter().map(|call| call.to.min(to).saturating_sub(call.from.max(from)));
        let busy = calls.fold(Duration::ZERO, Duration::saturating_add);
        let is_left_alone = process.signals.is_empty() && !case.facts.is_faulted(from, to);
        let has_committed = case.facts.settlements.iter().any(|commit| {
            commit.process == pair[0].process && commit.confirmed.is_some_and(|at| (from..to).contains(&at))
        });
        (is_left_alone && busy > limit * 3 / 4 && !has_committed)
            .then(|| format!("It made calls for {} with no commit, and the message came again at {}.", s(busy), s(to)))
    })
}

fn lease_runs_out(case: &Case) -> Option<String> {
    let message = case.message.filter(|_| !case.is_log())?;
    let ack_wait = case.facts.policy.ack_wait();
    message.deliveries.windows(2).filter(|pair| pair[1].at <= case.at).find_map(|pair| {
        let (from, to) = (pair[0].at, pair[1].at);
        let renewed = message.in_progress.iter().copied().filter(|&at| at < to).fold(from, Time::max);
        let is_answered = message.settlement_sent.is_some_and(|(sent, _)| sent + ack_wait / 4 < to);
        let is_alive = case.process(pair[0].process)?.signals.iter().all(|(at, _)| *at > to);
        let call =
            message.attempts.iter().find(|call| call.process == pair[0].process && (from..to).contains(&call.started));
        let state = match call {
            _ if is_answered || !is_alive || case.facts.is_faulted(from, to) || renewed + ack_wait * 3 / 4 > to => {
                return None;
            }
            None => "waiting for a call".to_owned(),
            Some(call) if call.ended > to => "in its call".to_owned(),
            Some(call) if call.is(Answer::Ok) => format!("done since {}, with no ack", s(call.ended)),
            Some(_) => return None,
        };
        Some(format!("Nothing renewed it after {}, and it came again at {}. It was {state}.", s(renewed), s(to)))
    })
}

/// The latest assignment of the repeating process between the first call and this delivery.
fn reassigned(case: &Case, first: &Attempt, again: &Delivery) -> Option<Time> {
    let assignments = case.process(again.process)?.assignments.iter().map(|(at, _)| *at);
    assignments.rev().find(|at| (first.started..again.at).contains(at))
}

fn own_position(case: &Case) -> Option<String> {
    let (message, first, again) = repeat(case)?;
    let (assigned, settled) = (reassigned(case, first, again?)?, message.shown_settled?);
    let went_back = case
        .commits_of(message.position)
        .any(|own| (settled..case.at).contains(&own.sent) && own.position < message.position);
    (settled < assigned && !went_back).then(|| {
        format!("It was committed at {}, and still fetched after the assignment at {}.", s(settled), s(assigned))
    })
}

fn rejoins(case: &Case) -> Option<String> {
    let (message, first, again) = repeat(case)?;
    let assigned = reassigned(case, first, again?)?;
    let left =
        case.process(first.process)?.joins.iter().find(|join| (first.ended..assigned).contains(&join.from))?.from;
    (message.causes.is_empty() && message.settlement_sent.is_none_or(|(sent, _)| sent > assigned))
        .then(|| format!("Its call ended at {}, and the instance rejoined at {}, unasked.", s(first.ended), s(left)))
}

fn seeks_too_far(case: &Case) -> Option<String> {
    let (message, first, again) = repeat(case).filter(|_| case.is_log())?;
    let again = again.filter(|again| again.process == first.process && reassigned(case, first, again).is_none())?;
    let failures = case.facts.attempts().filter(|(other, attempt)| {
        other.position != message.position && attempt.is(Answer::Retryable) && attempt.ended < again.at
    });
    let (failed, _) = failures.max_by_key(|(_, attempt)| attempt.ended)?;
    Some(format!(
        "It was fetched again at {}, with no rebalance, after {} had failed.",
        s(again.at),
        case.facts.label(failed)
    ))
}

fn from_memory(case: &Case) -> Option<String> {
    let (message, first, again) = repeat(case)?;
    (again.is_none() && message.deliveries_by(case.at) == 1 && first.ended < case.at).then(|| {
        format!(
            "It was delivered once. One call ended well at {}, and another began at {}.",
            s(first.ended),
            s(case.at)
        )
    })
}
