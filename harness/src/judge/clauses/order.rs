//! The `order.*` clauses, and `group.exclusive`.

use foldhash::{HashMap, HashMapExt};

use super::breach::Findings;
use crate::{
    judge::{
        excuses::IN_TRANSIT,
        facts::Facts,
        trace::{Attempt, Hold, Message},
    },
    model::{Answer, NEVER, Time},
};

pub(super) fn per_key(facts: &Facts, findings: &mut Findings) {
    // Per key, the earlier message that made way last.
    let mut slowest: HashMap<_, (Time, &Message)> = HashMap::new();
    for message in facts.messages.iter().filter(|_| facts.policy.is_ordered(facts.setup.broker)) {
        // A log promises no order to messages without a key. Under a lease they share one subject.
        if message.publication.key.is_none() && facts.rules.settles_prefix() {
            continue;
        }
        let key = (message.position.partition, message.publication.key.as_deref());
        let earlier = slowest.get(&key).copied();
        let first = message.attempts.iter().find(|attempt| attempt.batch.is_none() || attempt.is(Answer::Ok));
        if let (Some((made_way, earlier)), Some(attempt)) = (earlier, first) {
            findings.exercised = true;
            let leads_in_batch = |other: &Attempt| {
                other.batch.is_some() && other.batch == attempt.batch && other.started < attempt.started
            };
            if attempt.started < made_way && !earlier.attempts.iter().any(leads_in_batch) {
                let predicate = format!("was called before {}, of the same key, was resolved.", facts.label(earlier));
                findings.accuse(
                    facts,
                    message,
                    attempt.started,
                    "A message overtakes an earlier one of its key",
                    &predicate,
                );
            }
        }
        let made_way = made_way(facts, message);
        if earlier.is_none_or(|(latest, _)| made_way > latest) {
            slowest.insert(key, (made_way, message));
        }
    }
}

fn made_way(facts: &Facts, message: &Message) -> Time {
    if message.lost_to_crash {
        return Time::ZERO;
    }
    if message.stranded().is_some() {
        // The broker gave up on it at a moment that the wire does not show, but not before its last delivery.
        let last_seen = message.deliveries.last().map_or(Time::ZERO, |last| last.at);
        return message.resolved.map_or(last_seen, |resolved| resolved.min(last_seen));
    }
    let exhausted = message.used_up.filter(|_| !facts.rules.settles_prefix());
    message.cleared().into_iter().chain(exhausted).min().unwrap_or(NEVER)
}

pub(super) fn parallel(facts: &Facts, findings: &mut Findings) {
    for membership in facts.memberships.iter().filter(|membership| membership.shares.len() > 1) {
        for Hold { process: holder, span: hold, .. } in
            facts.holds.iter().filter(|hold| membership.span.contains(hold.span.from))
        {
            let until = hold.to.min(membership.span.to).min(facts.end);
            for message in facts.messages.iter().filter(|message| (hold.from..until).contains(&message.published)) {
                let Some(owner) = membership.owner(message.position.partition).filter(|owner| owner != holder) else {
                    continue;
                };
                if message.attempts.first().is_some_and(|attempt| attempt.started < until) {
                    findings.exercised = true;
                    continue;
                }
                let deadline = facts.put_off(message.published + facts.recovery_allowance(message.published));
                let hindered = facts.hold_of(owner, message.published, deadline).is_some()
                    || facts.is_faulted(message.published, deadline);
                if deadline < until && message.is_due_at(deadline) && !hindered {
                    let [owner, holder] = [owner, *holder].map(|process| facts.instance(process));
                    let predicate =
                        format!("got no call from instance {owner} while a call of instance {holder} was held.");
                    findings.accuse(
                        facts,
                        message,
                        deadline,
                        "One instance's slow call holds up another instance",
                        &predicate,
                    );
                }
            }
        }
    }
}

pub(super) fn exclusive(facts: &Facts, findings: &mut Findings) {
    for membership in facts.memberships.iter().filter(|membership| membership.shares.len() > 1) {
        let synced = membership.span.from;
        for partition in facts.partitions() {
            let owner = membership.owner(partition[0].position.partition);
            let attempts = || {
                let attempts =
                    partition.iter().flat_map(|message| message.attempts.iter().map(move |attempt| (message, attempt)));
                // A retry topic's partitions have owners of their own.
                attempts.filter(|(message, attempt)| {
                    membership.span.contains(attempt.started)
                        && !message.was_forwarded_within(Time::ZERO..attempt.started)
                })
            };
            findings.exercised |= attempts().next().is_some();
            let intrusion = attempts().filter(|(_, attempt)| Some(attempt.process) != owner).find(|(_, attempt)| {
                let under_way = attempt.started < synced + IN_TRANSIT + facts.stall(synced, attempt.started);
                let idle = membership.shares.get(&attempt.process).is_some_and(Vec::is_empty);
                !under_way && (idle || attempts().any(|(_, other)| other.process != attempt.process))
            });
            if let (Some((message, attempt)), Some(owner)) = (intrusion, owner) {
                let [caller, owner] = [attempt.process, owner].map(|process| facts.instance(process));
                let predicate =
                    format!("was called by instance {caller}, while its partition belonged to instance {owner}.");
                findings.accuse(
                    facts,
                    message,
                    attempt.started,
                    "An instance calls for another instance's partition",
                    &predicate,
                );
            }
        }
    }
    ungrouped(facts, findings);
}

/// Instances that never join a group have no generations, and may not share a partition either.
fn ungrouped(facts: &Facts, findings: &mut Findings) {
    if facts.processes.values().any(|process| !process.assignments.is_empty()) {
        return;
    }
    for message in &facts.messages {
        let shared = message.attempts.windows(2).find(|pair| {
            let running = facts.processes.get(&pair[0].process).is_some_and(|first| {
                first.signals.iter().map(|(at, _)| *at).chain(first.exited).all(|at| at > pair[1].started)
            });
            pair[0].process != pair[1].process && running
        });
        if let Some(pair) = shared {
            findings.accuse(
                facts,
                message,
                pair[1].started,
                "Instances read the source without joining a group",
                "was called by two instances, neither of which joined the group.",
            );
        }
    }
}
