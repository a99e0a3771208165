//! Decides when each message was settled, used up, resolved or stranded.

use std::collections::HashMap;

use super::{
    downstream::given_up_unseen,
    excuses::{causes, excuses},
    semantics::Rules,
    trace::{Message, Settlement, Trace},
};
use crate::model::{Answer, Position, Signal, Span, Time};

pub(super) fn decide<'h>(trace: &mut Trace<'h>, rules: &mut dyn Rules<'h>) {
    mark_settled(trace, rules);
    mark_copies_settled(trace, rules);
    let (owes, destination) = (owes_used_up(trace, rules), trace.policy.has_destination());
    for index in 0..trace.messages.len() {
        let message = &trace.messages[index];
        let used_up = rules.used_up(trace, message).or_else(|| given_up_unseen(trace, message));
        let message = &mut trace.messages[index];
        (message.used_up, message.is_owed_when_used_up) = (used_up, owes);
        resolve(message, destination);
    }
    mark_blocked(trace);
    rules.prepare(trace);
    for index in 0..trace.messages.len() {
        trace.messages[index].causes = causes(trace, rules, &trace.messages[index]);
        trace.messages[index].stranding = rules.stranding(trace, &trace.messages[index]);
        trace.messages[index].excuses = excuses(trace, rules, &trace.messages[index]);
        trace.messages[index].lost_to_crash = is_lost_to_crash(trace, &trace.messages[index]);
    }
}

/// A used-up message must be delivered again, and so is not resolved.
fn owes_used_up(trace: &Trace, rules: &dyn Rules) -> bool {
    rules.settles_prefix() && !trace.is_loose() && !trace.policy.has_destination()
}

fn resolve(message: &mut Message, has_destination: bool) {
    let attempts = || message.attempts.iter();
    let refusable = message.publication.undecodable && message.attempts.is_empty();
    let refused = message.deliveries.first().filter(|_| refusable).map(|delivery| delivery.at);
    let permanent = attempts().filter(|attempt| attempt.is(Answer::Permanent)).map(|attempt| attempt.ended).min();
    message.succeeded = attempts().filter_map(|attempt| attempt.effect().committed()).min();
    message.permanent = permanent.or(refused);
    let given_up = if has_destination {
        message.failed().zip(message.letter_stored()).map(|(failed, stored)| failed.max(stored))
    } else if message.is_owed_when_used_up {
        message.permanent
    } else {
        message.failed()
    };
    message.resolved = message.succeeded.into_iter().chain(given_up).min();
}

fn mark_settled(trace: &mut Trace, rules: &dyn Rules) {
    let sent = trace.settlements.iter().map(|settlement| (settlement.sent, *settlement)).collect();
    cover(trace, sent, |message, at, settlement| {
        message.settlement_sent = message.settlement_sent.or(Some((at, settlement.process)))
    });
    let confirmed =
        trace.settlements.iter().filter_map(|settlement| Some((settlement.confirmed?, *settlement))).collect();
    cover(trace, confirmed, |message, at, _| message.shown_settled = message.shown_settled.or(Some(at)));

    let mut shown: HashMap<i32, i64> = HashMap::new();
    for (at, state) in trace.observations.clone() {
        for &next in &state.next {
            let until = rules.shown_until(state, next);
            let from = shown.insert(next.partition, until).unwrap_or(i64::MIN);
            for index in trace.indices(Position { offset: from, ..next }, until.saturating_sub(1)) {
                if rules.is_settlement_shown(trace, &trace.messages[index], at) {
                    let shown = &mut trace.messages[index].shown_settled;
                    *shown = Some(shown.map_or(at, |earlier| earlier.min(at)));
                }
            }
        }
    }
    for message in &mut trace.messages {
        message.settled = message.shown_settled;
    }
    let trusted =
        trace.settlements.iter().filter(|ack| rules.is_trusted(trace, ack)).map(|ack| (ack.sent, *ack)).collect();
    cover(trace, trusted, |message, at, _| {
        if message.deliveries.iter().rfind(|one| one.copy.is_none()).is_some_and(|last| last.at <= at) {
            message.settled = Some(message.settled.map_or(at, |shown| shown.min(at)));
        }
    });
}

/// A message that was forwarded is settled once all its copies are.
fn mark_copies_settled(trace: &mut Trace, rules: &dyn Rules) {
    let settlements = &trace.settlements;
    for Message { forwards, deliveries, settled, shown_settled, .. } in &mut trace.messages {
        for forward in forwards {
            let Some(position) = forward.position else { continue };
            let covering =
                settlements.iter().filter(|commit| commit.covers(position) && commit.sent > forward.write.sent);
            forward.settlement_sent = covering.clone().next().map(|commit| commit.sent);
            let confirmed = covering.clone().filter_map(|commit| commit.confirmed).min();
            // Ackid cannot ask a group that it does not know whether a commit got through before its connection broke.
            let unanswered =
                covering.clone().find(|commit| commit.refused.is_none() && !commit.tampered).map(|commit| commit.sent);
            let is_cut = |&sent: &Time| {
                trace.faults.iter().any(|fault| fault.span.to > sent)
                    || trace.blows.last().is_some_and(|blow| blow.at > sent)
            };
            // Under a lease, a settlement that did not get through is followed by a delivery.
            let delivered =
                deliveries.iter().rfind(|one| one.copy == Some(position)).filter(|_| !rules.settles_prefix());
            let last_word = delivered.and_then(|last| covering.map(|ack| ack.sent).find(|&sent| sent > last.at));
            *shown_settled = shown_settled.zip(confirmed).map(|(own, copy)| own.max(copy));
            *settled =
                settled.zip(confirmed.or(last_word).or(unanswered.filter(is_cut))).map(|(own, copy)| own.max(copy));
        }
    }
}

/// Visits, in order of time, the messages that each settlement newly covers.
fn cover(
    trace: &mut Trace,
    mut settlements: Vec<(Time, Settlement)>,
    mut visit: impl FnMut(&mut Message, Time, Settlement),
) {
    settlements.sort_by_key(|(at, _)| *at);
    let mut reached: HashMap<i32, i64> = HashMap::new();
    for (at, settlement) in settlements {
        let last = settlement.position;
        let reached = reached.entry(last.partition).or_insert(i64::MIN);
        let first = if settlement.cumulative { *reached } else { last.offset };
        let range = trace.indices(Position { offset: first, ..last }, last.offset);
        for message in trace.messages[range].iter_mut().take_while(|message| message.published < at) {
            visit(message, at, settlement);
            if settlement.cumulative {
                *reached = message.position.offset.saturating_add(1);
            }
        }
    }
}

fn mark_blocked(trace: &mut Trace) {
    let same_partition = |left: &Message, right: &Message| left.position.partition == right.position.partition;
    for partition in trace.messages.chunk_by_mut(same_partition) {
        let mut owed: Vec<Span> = Vec::new();
        for message in partition {
            message.blocked = owed.clone();
            owed.extend(message.owed());
        }
    }
}

fn is_lost_to_crash(trace: &Trace, message: &Message) -> bool {
    let Some((_, committer)) = message.settlement_sent else { return false };
    let crashed = trace.processes.get(&committer).and_then(|process| {
        let cut_short =
            |&told: &Time| message.attempts.iter().any(|attempt| attempt.ended > told && attempt.is(Answer::Abandoned));
        process.signalled(Signal::Terminate).filter(cut_short).or(process.signalled(Signal::Kill))
    });
    // The kill that follows a missed deadline is no excuse for missing it.
    trace.is_loose() && message.resolved.is_none() && crashed.is_some_and(|crashed| crashed < trace.gave_up)
}
