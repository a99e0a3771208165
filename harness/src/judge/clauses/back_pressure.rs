//! The `back-pressure.bounded` clause.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashMap, HashSet},
};

use super::breach::Findings;
use crate::{
    judge::{
        facts::Facts,
        trace::{Hold, Message},
    },
    model::{Answer, NEVER, Time},
};

const BACKLOG_BYTES: usize = 256 << 20;

pub(super) fn bounded(facts: &Facts, findings: &mut Findings) {
    in_flight(facts, findings);
    prefetch(facts, findings);
}

fn in_flight(facts: &Facts, findings: &mut Findings) {
    let limit = facts.policy.concurrency();
    let waiting = |at: Time| facts.messages.iter().filter(|message| message.is_due_at(at)).count();
    let pressed = facts.holds.iter().take(limit).any(|hold| waiting(hold.span.from) > limit);
    findings.exercised |= pressed;

    // Ackid learns late that a call was abandoned, so such a call may seem to overlap its successor.
    let mut attempts: Vec<_> = facts
        .attempts()
        .filter(|(_, attempt)| attempt.answer.is_some_and(|answer| answer != Answer::Abandoned))
        .collect();
    // Nor does it learn of that at all while a fault keeps the call from the database, which then carries it out.
    let downstream_faults: Vec<_> = facts.faults.iter().filter(|fault| fault.fault.is_on_the_downstream()).collect();
    attempts.retain(|(_, attempt)| {
        !downstream_faults.iter().any(|fault| fault.span.overlaps(attempt.started, attempt.ended))
    });
    let mut batches = HashSet::new();
    attempts.retain(|(_, attempt)| attempt.batch.is_none_or(|batch| batches.insert(batch)));
    attempts.sort_by_key(|(_, attempt)| attempt.started);
    let mut open: HashMap<_, BinaryHeap<Reverse<Time>>> = HashMap::new();
    for (message, attempt) in attempts {
        let open = open.entry(attempt.process).or_default();
        while open.peek().is_some_and(|Reverse(ended)| *ended < attempt.started) {
            open.pop();
        }
        open.push(Reverse(attempt.ended));
        if open.len() > limit {
            let predicate = format!("made {} calls in flight, with a concurrency of {limit}.", open.len());
            findings.accuse(
                facts,
                message,
                attempt.started,
                "More calls are in flight than the concurrency allows",
                &predicate,
            );
            return;
        }
    }
}

fn prefetch(facts: &Facts, findings: &mut Findings) {
    let size = |message: &Message| message.publication.content.body.size;
    let total = facts.messages.iter().map(size).fold(0, usize::saturating_add);
    let Some(Hold { process: holder, span: hold, .. }) = facts.holds.first().filter(|_| total >= BACKLOG_BYTES) else {
        return;
    };
    let answered = facts.attempts().filter(|(_, attempt)| attempt.ended > hold.from && !attempt.is(Answer::Abandoned));
    let until = answered.map(|(_, attempt)| attempt.ended).min().unwrap_or(NEVER);
    let backlog = facts.messages.iter().filter(|message| message.resolved.is_none_or(|resolved| resolved > hold.from));
    let fetched = backlog.filter_map(|message| {
        let delivery = message.deliveries.iter().find(|delivery| delivery.process == *holder && delivery.at < until);
        Some((delivery?.at, size(message)))
    });
    let mut fetched: Vec<_> = fetched.collect();
    fetched.sort_unstable();
    findings.exercised = true;
    let mut bytes = 0_usize;
    for (at, size) in fetched {
        bytes = bytes.saturating_add(size);
        if bytes >= total / 2 {
            let (instance, bytes, total) = (facts.instance(*holder), bytes >> 20, total >> 20);
            findings.report(
                at,
                "The consumer keeps fetching while its calls are held",
                format!("With its calls held, instance {instance} fetched {bytes} MiB of a {total} MiB backlog."),
            );
            return;
        }
    }
}
