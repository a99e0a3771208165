//! The `order.*` clauses, and `group.exclusive`.

use foldhash::{HashMap, HashMapExt};

use super::{Facts, Findings, IN_TRANSIT, Message, Time};
use crate::judge::NEVER;

pub(super) fn per_key(facts: &Facts, findings: &mut Findings) {
    // Per key, the earlier message that made way last.
    let mut slowest: HashMap<_, (Time, &Message)> = HashMap::new();
    for message in facts.messages.iter().filter(|_| facts.policy.is_ordered(facts.broker)) {
        // NATS messages without a key share one subject.
        if message.publication.key.is_none() && facts.is_kafka() {
            continue;
        }
        let key = (message.position.partition, message.publication.key.as_deref());
        let earlier = slowest.get(&key).copied();
        if let (Some((made_way, earlier)), Some(call)) = (earlier, message.calls.first()) {
            findings.exercised = true;
            if call.started < made_way {
                let predicate = format!("was called before {}, of the same key, was resolved.", facts.label(earlier));
                findings.accuse(facts, message, call.started, &predicate);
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
    if message.stranded.is_some() {
        // The server gave up on it at a moment that the wire does not show, but not before its last delivery.
        let last_seen = message.deliveries.last().map_or(Time::ZERO, |last| last.at);
        return message.resolved.map_or(last_seen, |resolved| resolved.min(last_seen));
    }
    let exhausted = message.used_up.filter(|_| !facts.is_kafka());
    message.cleared().into_iter().chain(exhausted).min().unwrap_or(NEVER)
}

pub(super) fn parallel(facts: &Facts, findings: &mut Findings) {
    for membership in facts.memberships.iter().filter(|membership| membership.shares.len() > 1) {
        for (holder, hold) in facts.holds.iter().filter(|(_, hold)| membership.span.contains(hold.from)) {
            let until = hold.to.min(membership.span.to).min(facts.end);
            for message in facts.messages.iter().filter(|message| (hold.from..until).contains(&message.published)) {
                let Some(owner) = membership.owner(message.position.partition).filter(|owner| owner != holder) else {
                    continue;
                };
                if message.calls.first().is_some_and(|call| call.started < until) {
                    findings.exercised = true;
                    continue;
                }
                let deadline = message.published + facts.recovery_allowance(message.published);
                let hindered =
                    facts.is_held(owner, message.published, deadline) || facts.is_faulted(message.published, deadline);
                if deadline < until && message.is_due_at(deadline) && !hindered {
                    let [owner, holder] = [owner, *holder].map(|process| facts.instance(process));
                    let predicate =
                        format!("got no call from instance {owner} while a call of instance {holder} was held.");
                    findings.accuse(facts, message, deadline, &predicate);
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
            let calls = || {
                let calls = partition.iter().flat_map(|message| message.calls.iter().map(move |call| (message, call)));
                calls.filter(|(_, call)| membership.span.contains(call.started))
            };
            findings.exercised |= calls().next().is_some();
            let intrusion = calls().filter(|(_, call)| Some(call.process) != owner).find(|(_, call)| {
                let under_way = call.started < synced + IN_TRANSIT + facts.stall(synced, call.started);
                let idle = membership.shares.get(&call.process).is_some_and(Vec::is_empty);
                !under_way && (idle || calls().any(|(_, other)| other.process != call.process))
            });
            if let (Some((message, call)), Some(owner)) = (intrusion, owner) {
                let [caller, owner] = [call.process, owner].map(|process| facts.instance(process));
                let predicate =
                    format!("was called by instance {caller}, while its partition belonged to instance {owner}.");
                findings.accuse(facts, message, call.started, &predicate);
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
        let shared = message.calls.windows(2).find(|pair| {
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
                "was called by two instances, neither of which joined the group.",
            );
        }
    }
}
