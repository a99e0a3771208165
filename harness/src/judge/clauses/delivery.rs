//! The `delivery.*` clauses.

use std::time::Duration;

use super::{
    breach::{Findings, seconds},
    dead_letter::UNREPLICATED,
    effect,
};
use crate::{
    judge::{
        broker_loss::gambled_letter,
        cause::{BlowKind, Cause, Route},
        excuses::{Repeat, repeats},
        facts::Facts,
        trace::Message,
    },
    model::{Answer, Time},
};

/// A subject that made a call this close to a deadline is slow, and may yet come to what it has not resolved.
const STILL_AT_WORK: Duration = Duration::from_secs(5);

pub(super) fn no_loss(facts: &Facts, findings: &mut Findings) {
    if !facts.complete {
        return;
    }
    findings.exercised = facts.messages.iter().any(|message| message.gone.is_none());
    effect::kept(facts, findings);
    let last_attempt = facts.attempts().map(|(_, attempt)| attempt.started).max();
    for message in facts.messages.iter().filter(|message| message.succeeded.is_none() && gambled_letter(facts, message))
    {
        let predicate = "is lost with the only node that had its dead letter.";
        findings.accuse(facts, message, facts.end, UNREPLICATED, predicate);
    }
    for message in facts.messages.iter().filter(|message| is_taken_for_another(message)) {
        let predicate = "is lost: the broker took its dead letter for a second copy of another, and dropped it.";
        findings.accuse(facts, message, facts.end, "Dead letters of different messages share an id", predicate);
    }
    for message in facts.messages.iter().filter(|message| message.is_due_at(facts.end)) {
        let overdue = facts.overdue(message);
        if message.settled.is_some() && (overdue.is_some() || facts.is_written_off(message)) {
            let predicate = "was settled but never resolved, so it is lost.";
            findings.accuse(facts, message, facts.end, "A message is settled without being handled", predicate);
            continue;
        }
        let Some(first) = overdue else { continue };
        let restarts = facts.processes.values().filter(|process| process.started > first.deadline);
        if facts.is_passed_over(message) {
            let predicate = "was never delivered, and the broker has gone past it, so it is lost.";
            findings.accuse(
                facts,
                message,
                facts.end,
                "The broker goes past a message without delivering it",
                predicate,
            );
        } else if message.is_dropped_untried() || facts.has_run_out_untried(message) {
            let symptom = "The broker gives up on a message that was never called";
            let predicate = "spent all its deliveries without a call, and has no dead letter, so it is lost.";
            findings.accuse(facts, message, facts.end, symptom, predicate);
        } else if let Some(deadline) = restarts.filter_map(|process| facts.lapse_after(process.started)).max() {
            match last_attempt.is_some_and(|attempt| attempt + STILL_AT_WORK > deadline) {
                true => findings.exercised = false,
                false => findings.accuse(
                    facts,
                    message,
                    facts.end,
                    "A message is never handled, even after a restart",
                    "was never resolved, even after a restart.",
                ),
            }
        }
    }
}

/// Every write of its dead letter that got through was dropped as a second copy, and the first is not there.
fn is_taken_for_another(message: &Message) -> bool {
    let mut confirmed = message.letters.iter().filter(|letter| letter.effect.committed().is_some()).peekable();
    message.succeeded.or(message.gone).is_none()
        && message.read_back.is_empty()
        && confirmed.peek().is_some()
        && confirmed.all(|letter| letter.is_duplicate)
}

pub(super) fn progress(facts: &Facts, findings: &mut Findings) {
    for message in &facts.messages {
        findings.exercised |= message.resolved.is_some();
        let Some(lapse) = facts.overdue(message) else { continue };
        if facts.complete && message.is_dropped_untried() && message.settled.is_none() {
            continue;
        }
        let (symptom, predicate) = match facts.is_deserted(lapse.deadline) {
            true => {
                ("The consumer exits with work left", "was left unresolved, because the subject exited.".to_owned())
            }
            false => {
                let waited = seconds(lapse.deadline - lapse.from);
                (
                    "The consumer stops short of a message",
                    format!("was still unresolved after {waited} with nothing in its way."),
                )
            }
        };
        findings.accuse(facts, message, lapse.deadline, symptom, &predicate);
    }
}

pub(super) fn no_repeat(facts: &Facts, findings: &mut Findings) {
    for message in facts.messages.iter().filter(|message| message.resolved.is_some()) {
        findings.exercised |= message.succeeded.is_some();
        if let Some(at) = attempt_after_settlement(facts, message) {
            findings.accuse(
                facts,
                message,
                at,
                "A settled message is handled again",
                "was fetched and called again after the broker showed it settled.",
            );
        } else if let Some((at, excuse)) = unexcused_repeat(message, Answer::Ok) {
            findings.accuse(
                facts,
                message,
                at,
                "A handled message is handled again for no reason",
                &format!("was called again after an ok call, {excuse}."),
            );
        }
    }
    // Where nothing was done to the subject, such a repeat may be the very one that the scenario looks for.
    let is_by_stall = |repeat: Repeat| repeat.excuse.is_some_and(|excuse| excuse.cause.blow.kind == BlowKind::Stall);
    if facts.faults.is_empty() && facts.blows.is_empty() {
        findings.exercised &= !facts.messages.iter().flat_map(repeats).any(is_by_stall);
    }
}

/// The first repeat after this answer that no excuse was left for, and why.
pub(super) fn unexcused_repeat(message: &Message, answer: Answer) -> Option<(Time, String)> {
    let (earlier, repeat) =
        repeats(message).enumerate().find(|(_, one)| one.after == answer && one.excuse.is_none())?;
    let delivered_since = |cause: &Cause| message.deliveries_by(repeat.at) > message.deliveries_by(cause.at);
    let mut causes = message.causes.iter().filter(|cause| cause.at <= repeat.at && cause.route != Route::Slowed);
    let why = match (message.excuses_by(repeat.at), causes.next()) {
        (0, None) => "though neither Ackid nor the broker had given cause".to_owned(),
        (0, Some(cause)) if !delivered_since(cause) => "though it had not been delivered again".to_owned(),
        (excuses, _) => format!("{} times, where {excuses} had an excuse", earlier + 1),
    };
    Some((repeat.at, why))
}

fn attempt_after_settlement(facts: &Facts, message: &Message) -> Option<Time> {
    let settled = message.shown_settled?;
    let later = &message.deliveries[message.deliveries_by(settled)..];
    let afresh = later.iter().filter(|delivery| facts.rules.knew_of_settlement(facts, message, delivery, settled));
    let mut attempts = afresh.flat_map(|delivery| {
        message.attempts.iter().filter(|attempt| attempt.process == delivery.process && attempt.started > delivery.at)
    });
    attempts.next().map(|attempt| attempt.started)
}

pub(super) fn intact(facts: &Facts, findings: &mut Findings) {
    for message in &facts.messages {
        findings.exercised |= !message.attempts.is_empty();
        let published = message.publication.content.body;
        if let Some(attempt) = message.attempts.iter().find(|attempt| attempt.content.body != published) {
            let sizes = format!("{} bytes, where {} were published", attempt.content.body.size, published.size);
            findings.accuse(
                facts,
                message,
                attempt.started,
                "A message reaches the handler changed",
                &format!("reached the handler changed: {sizes}."),
            );
        }
    }
    for attempt in facts.strays.iter().filter(|attempt| facts.complete || attempt.started < facts.placed_until) {
        let (instance, size) = (facts.instance(attempt.process), attempt.content.body.size);
        findings.report(
            attempt.started,
            "The handler is called with something that was never published",
            format!("Instance {instance} called with {size} bytes that were never published."),
        );
    }
}
