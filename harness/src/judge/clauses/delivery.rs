//! The `delivery.*` clauses.

use std::time::Duration;

use super::{Facts, Findings, Message, Time, seconds};
use crate::history::Answer;

/// A subject that made a call this close to a deadline is slow, and may yet come to what it has not resolved.
const STILL_AT_WORK: Duration = Duration::from_secs(5);

pub(super) fn no_loss(facts: &Facts, findings: &mut Findings) {
    if !facts.complete {
        return;
    }
    findings.exercised = facts.messages.iter().any(|message| message.gone.is_none());
    let last_call = facts.calls().map(|(_, call)| call.started).max();
    for message in facts.messages.iter().filter(|message| message.is_due_at(facts.end)) {
        let Some(first) = facts.overdue(message) else { continue };
        let restarts = facts.processes.values().filter(|process| process.started > first.deadline);
        if message.settled.is_some() {
            findings.accuse(facts, message, facts.end, "was settled but never resolved, so it is lost.");
        } else if let Some(deadline) = restarts.filter_map(|process| facts.lapse_after(process.started)).max() {
            match last_call.is_some_and(|call| call + STILL_AT_WORK > deadline) {
                true => findings.exercised = false,
                false => findings.accuse(facts, message, facts.end, "was never resolved, even after a restart."),
            }
        }
    }
}

pub(super) fn progress(facts: &Facts, findings: &mut Findings) {
    for message in &facts.messages {
        findings.exercised |= message.resolved.is_some();
        let Some(lapse) = facts.overdue(message) else { continue };
        let predicate = match facts.is_deserted(lapse.deadline) {
            true => "was left unresolved, because the subject exited.".to_owned(),
            false => {
                format!("was still unresolved after {} with nothing in its way.", seconds(lapse.deadline - lapse.from))
            }
        };
        findings.accuse(facts, message, lapse.deadline, &predicate);
    }
}

pub(super) fn no_repeat(facts: &Facts, findings: &mut Findings) {
    for message in facts.messages.iter().filter(|message| message.resolved.is_some()) {
        findings.exercised |= message.succeeded.is_some();
        if let Some(at) = call_after_settlement(facts, message) {
            findings.accuse(facts, message, at, "was fetched and called again after the broker showed it settled.");
        } else if let Some((at, excuse)) = unexcused_repeat(message, Answer::Ok) {
            findings.accuse(facts, message, at, &format!("was called again after an ok call, {excuse}."));
        }
    }
}

/// The first call after one with this answer for which no disturbance is left to account.
pub(super) fn unexcused_repeat(message: &Message, answer: Answer) -> Option<(Time, String)> {
    let repeats = message.calls.windows(2).filter(|pair| pair[0].is(answer)).map(|pair| pair[1].started);
    let (earlier, at) = repeats.enumerate().find(|&(earlier, at)| earlier >= message.disturbances_by(at))?;
    let excuse = match message.disturbances_by(at) {
        0 => "though nothing had disturbed it".to_owned(),
        disturbances => format!("{} times for {disturbances} disturbances", earlier + 1),
    };
    Some((at, excuse))
}

fn call_after_settlement(facts: &Facts, message: &Message) -> Option<Time> {
    let settled = message.shown_settled.filter(|&settled| !facts.may_forget(settled))?;
    let asked_afresh = message.deliveries.iter().filter(|delivery| {
        let assignments = facts.processes.get(&delivery.process).into_iter().flat_map(|process| &process.assignments);
        let mut since = assignments.filter(|(at, _)| (settled..delivery.requested).contains(at));
        let assigned = since.any(|(_, partitions)| partitions.contains(&message.position.partition));
        delivery.requested > settled && (assigned || !facts.is_kafka())
    });
    let mut calls = asked_afresh.flat_map(|delivery| {
        message.calls.iter().filter(|call| call.process == delivery.process && call.started > delivery.at)
    });
    calls.next().filter(|_| !commit_may_have_fallen(facts, message, settled)).map(|call| call.started)
}

/// An older commit that Ackid delayed can land after a newer one, and then the broker asks for the message again.
fn commit_may_have_fallen(facts: &Facts, message: &Message, settled: Time) -> bool {
    facts.is_kafka()
        && facts.settlements.iter().any(|commit| {
            commit.position.partition == message.position.partition
                && commit.position < message.position
                && commit.confirmed.is_none_or(|confirmed| confirmed > settled)
                && super::commit::was_delayed(facts, commit)
        })
}

pub(super) fn intact(facts: &Facts, findings: &mut Findings) {
    for message in &facts.messages {
        findings.exercised |= !message.calls.is_empty();
        let published = message.publication.content.body;
        if let Some(call) = message.calls.iter().find(|call| call.content.body != published) {
            let sizes = format!("{} bytes, where {} were published", call.content.body.size, published.size);
            findings.accuse(facts, message, call.started, &format!("reached the handler changed: {sizes}."));
        }
    }
    // Until the end, a message may be under way whose position the publisher has yet to learn.
    for call in facts.strays.iter().filter(|_| facts.complete) {
        let (instance, size) = (facts.instance(call.process), call.content.body.size);
        findings
            .report(call.started, format!("Instance {instance} called with {size} bytes that were never published."));
    }
}
