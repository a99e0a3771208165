//! Why work ran too much at once, out of order or not at all, and why a shutdown went wrong.

use super::case::{Case, causes, s, tries};
use crate::model::{NEVER, Signal, Time};

causes! {
    "keys-not-kept-in-order" on [PerKey] by out_of_order:
        "A message is started while an earlier one of its key is unfinished",
        "Give each key one worker, which also waits out retries. Where the broker hands messages out singly, let it \
         have only one unacked at a time.";
    "instances-share-a-lock" on [Parallel] by shared_lock:
        "An instance waits for another instance's call",
        "Share no lock or single connection between instances.";
    "works-on-after-revocation" on [Exclusive] by after_revocation:
        "An instance goes on working for a partition that it has lost",
        "Stop all work on a partition, retries included, before giving it up.";
    "retries-skip-the-limit" on [Bounded] by retries_skip:
        "Retries do not count towards the limit on calls",
        "Have a retry wait for a free slot, as a first call does.";
    "calls-not-limited" on [Bounded] by not_limited:
        "A call is started for each message that arrives",
        "Limit the calls in flight, or state your own limit as `concurrency` under [policy].";
    "fetches-without-limit" on [Bounded] by keeps_fetching:
        "The consumer keeps fetching into memory while its calls are held",
        "Bound the buffer, and stop fetching while it is full.";
    "shutdown-hangs" on [Drains] by hangs:
        "An instance has no call left, and still does not exit after SIGTERM",
        "See that the signal reaches the consumer, and that its shutdown waits for no task which never ends.";
    "exits-before-settling" on [Drains] by exits_first:
        "An instance exits before it has settled what it handled",
        "On SIGTERM, commit or ack what is done, and wait for the broker's answer before exiting.";
}

fn out_of_order(case: &Case) -> Option<String> {
    let message = case.message?;
    let earlier = case.neighbours(message).iter().find(|other| {
        other.position < message.position
            && other.publication.key == message.publication.key
            && other.is_due_at(case.at)
            && tries(other).any(|attempt| attempt.ended > case.at)
    })?;
    Some(format!("Its call began at {}, and {} still had a call to finish.", s(case.at), case.facts.label(earlier)))
}

fn shared_lock(case: &Case) -> Option<String> {
    let message = case.message?;
    let delivered = message.deliveries.first()?.at;
    let hold = case.facts.holds.iter().find(|hold| hold.span.contains(case.at))?;
    let called = message.attempts.first().filter(|call| call.started > hold.span.to)?.started;
    Some(format!(
        "It was delivered at {}, and called at {}, only once the other call had ended.",
        s(delivered),
        s(called)
    ))
}

fn after_revocation(case: &Case) -> Option<String> {
    let message = case.message?;
    let caller = case.process(case.call()?.process)?;
    let has = |share: &[i32]| share.contains(&message.position.partition);
    let pair = caller.assignments.windows(2).rfind(|pair| pair[1].0 < case.at && has(pair[0].1) && !has(pair[1].1))?;
    Some(format!("Instance {} lost the partition at {}, and called at {}.", caller.instance, s(pair[1].0), s(case.at)))
}

/// How many of the calls that were in flight at the breach were first ones, and how many were retries.
fn in_flight(case: &Case) -> Option<(usize, usize)> {
    let caller = case.call()?.process;
    let open = case
        .facts
        .attempts()
        .filter(|(_, call)| call.process == caller && (call.started..call.ended).contains(&case.at));
    let (first, later): (Vec<_>, Vec<_>) =
        open.partition(|(message, call)| message.attempts[0].started == call.started);
    Some((first.len(), later.len()))
}

fn retries_skip(case: &Case) -> Option<String> {
    let (first, retries) = in_flight(case).filter(|(first, _)| *first <= case.facts.policy.concurrency())?;
    let starts = case.facts.messages.iter().filter_map(|message| message.attempts.first());
    let most = starts
        .clone()
        .map(|own| starts.clone().filter(|other| (other.started..other.ended).contains(&own.started)).count());
    (most.take(1000).max() <= Some(case.facts.policy.concurrency()))
        .then(|| format!("First calls in flight: {first}, which is within the limit. Retries beside them: {retries}."))
}

fn not_limited(case: &Case) -> Option<String> {
    let (first, _) = in_flight(case).filter(|(first, _)| *first > case.facts.policy.concurrency())?;
    Some(format!("{first} messages had their first call at the same time."))
}

fn keeps_fetching(case: &Case) -> Option<String> {
    let hold = case.facts.holds.first().filter(|_| case.message.is_none())?;
    Some(format!("Its calls were held from {}, and it was still fetching at {}.", s(hold.span.from), s(case.at)))
}

fn hangs(case: &Case) -> Option<String> {
    let mut running =
        case.facts.processes.values().filter(|process| case.message.is_none() && case.is_running(process));
    let (process, told) = running.find_map(|process| Some((process, process.signalled(Signal::Terminate)?)))?;
    let idle = process.attempts.iter().map(|call| call.to).fold(told, Time::max);
    (idle < NEVER && idle + case.facts.setup.timeouts.shutdown / 2 < case.at)
        .then(|| format!("SIGTERM came at {}, and it had no call after {}.", s(told), s(idle)))
}

fn exits_first(case: &Case) -> Option<String> {
    let done = case.message?.resolved?;
    let told = case.facts.processes.values().find(|own| own.exited == Some(case.at))?.signalled(Signal::Terminate)?;
    let (word, took) = (case.word(), s(case.at.saturating_sub(told)));
    Some(format!(
        "The message was done at {}. The instance exited {took} after SIGTERM, with no {word} for it.",
        s(done)
    ))
}
