//! The `commit.*` clauses, which cover every kind of settlement.

use std::collections::HashMap;

use super::breach::{Findings, seconds};
use crate::{
    judge::{
        facts::Facts,
        semantics::was_delayed,
        trace::{Attempt, Forward, Message, Settlement},
    },
    model::{Answer, Downstream, Position, Time},
};

pub(super) fn not_early(facts: &Facts, findings: &mut Findings) {
    for message in facts.messages.iter().filter(|_| !facts.is_loose()) {
        findings.exercised |= message.settlement_sent.is_some() || message.owed().is_some();
        let is_early = |(sent, _): &(Time, bool)| message.may_be_settled().is_none_or(|done| done > *sent);
        let Some((sent, is_copy)) = message.last_settlements().find(is_early) else { continue };
        if facts.may_yet_show_a_commit(message, sent) {
            continue;
        }
        let place = if is_copy { " in a retry topic" } else { "" };
        let tried = message
            .attempts
            .iter()
            .rfind(|attempt| attempt.started < sent)
            .filter(|attempt| attempt.is(Answer::Retryable));
        let is_unsafe = |forward: &Forward| {
            tried.is_some_and(|tried| tried.ended < forward.write.sent)
                && forward.write.confirmed.is_none_or(|at| at > sent)
        };
        if message.forwards.iter().any(is_unsafe) {
            let predicate =
                format!("was settled{place} before the broker had confirmed its write to the next retry topic.");
            findings.accuse(
                facts,
                message,
                sent,
                "A message is settled before it is safe in a retry topic",
                &predicate,
            );
        } else {
            let predicate = format!(
                "was settled{place} {}{}.",
                state(facts, message, sent),
                tried.map(Attempt::status_remark).unwrap_or_default()
            );
            findings.accuse(facts, message, sent, "A message is settled before it is handled", &predicate);
        }
    }
}

fn state(facts: &Facts, message: &Message, at: Time) -> &'static str {
    let failed = message.failed().is_some_and(|failed| failed < at);
    match message.attempts.iter().rfind(|attempt| attempt.started < at) {
        _ if failed && facts.policy.has_destination() => "before its dead letter was stored",
        _ if failed => "though it had used up its attempts and must be delivered again",
        None if message.collateral.first().is_some_and(|attempt| attempt.ended < at && attempt.error.is_some()) => {
            "after its transaction had failed"
        }
        None if message.collateral.first().is_some_and(|attempt| attempt.started < at && attempt.ended > at) => {
            "before its batch was answered"
        }
        None if message.collateral.first().is_some_and(|attempt| attempt.ended < at) => {
            "after its batch failed over another message"
        }
        None => "before any call for it",
        Some(attempt) if attempt.ended > at => match facts.setup.claims.main() {
            Downstream::Postgres => "before its row was committed",
            Downstream::Output => "before its record was confirmed and committed",
            _ => "while its call was in flight",
        },
        Some(_) => "after a failure, with attempts left",
    }
}

pub(super) fn eventually(facts: &Facts, findings: &mut Findings) {
    findings.exercised = facts.settleable().iter().any(|(message, _)| message.settled.is_some());
    for (message, lapse) in facts.missed_settlements() {
        let predicate = format!("was resolved, but not settled within {}.", seconds(lapse.deadline - lapse.from));
        let is_circling =
            |attempt: &Attempt| facts.holds.iter().any(|hold| hold.is_circling && hold.span.from == attempt.started);
        if message.attempts.iter().any(is_circling) {
            let symptom = "A slow call is repeated over and over, and never settled";
            findings.accuse(facts, message, lapse.deadline, symptom, &predicate);
        } else {
            findings.accuse(facts, message, lapse.deadline, "A handled message is left unsettled", &predicate);
        }
    }
}

pub(super) fn in_range(facts: &Facts, findings: &mut Findings) {
    let mut logs: HashMap<i32, &[Message]> = HashMap::new();
    logs.extend(facts.partitions().map(|partition| (partition[0].position.partition, partition)));
    for commit in facts.settlements.iter().filter(|commit| facts.complete || commit.sent < facts.placed_until) {
        if facts.setup.inputs.is_retry(commit.position.partition) {
            continue;
        }
        findings.exercised = true;
        let log = logs.get(&commit.position.partition).copied().unwrap_or_default();
        let last = log[..log.partition_point(|message| message.published < commit.sent)].last();
        let end =
            last.map_or(0, |last| last.position.offset.saturating_add(1 + i64::from(last.publication.transactional)));
        let next = commit.position.next();
        // A source that was made again ends where it begins, until something is published.
        if next.offset > end && next.own_offset() > 0 {
            let end = Position { offset: end, ..next }.own_offset();
            findings.report(
                commit.sent,
                "A commit points past the end of the log",
                format!("{} passes the log's end, which is {end}.", name(facts, commit)),
            );
        }
    }
}

pub(super) fn monotonic(facts: &Facts, findings: &mut Findings) {
    let mut highest: HashMap<i32, &Settlement> = HashMap::new();
    for commit in facts.settlements.iter().filter(|commit| commit.confirmed.is_some() && !was_delayed(facts, commit)) {
        let Some(earlier) = highest.insert(commit.position.partition, commit) else { continue };
        findings.exercised = true;
        // Commits in flight together on two connections reach the broker in an order that cannot be seen.
        let in_order = earlier.connection == commit.connection || earlier.confirmed < Some(commit.sent);
        let was_reset = facts.operations().any(|operation| operation.span.overlaps(earlier.sent, commit.sent));
        if commit.position < earlier.position && in_order && !was_reset {
            let from = earlier.position.next().own_offset();
            findings.report(
                commit.sent,
                "A commit takes the offset back",
                format!("{} was accepted, and took the offset back from {from}.", name(facts, commit)),
            );
        }
    }
}

fn name(facts: &Facts, commit: &Settlement) -> String {
    let next = commit.position.next().own_offset();
    format!("The commit {} = {next}", facts.setup.inputs.partition(commit.position.partition))
}
