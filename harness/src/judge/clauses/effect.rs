//! The `effect.*` clauses, and what else the rows and records show at the end.

use super::breach::Findings;
use crate::{
    judge::{facts::Facts, trace::Message},
    model::{Downstream, Span},
};

pub(super) fn once(facts: &Facts, findings: &mut Findings) {
    for downstream in facts.setup.claims.0.iter().filter(|claim| claim.once).map(|claim| claim.downstream) {
        for message in &facts.messages {
            let Some(count) = facts.effects_of(message, downstream) else { continue };
            findings.exercised |= count > 0 && was_at_risk(facts, message);
            // A transaction on the broker cannot know that two records are one message, or that an operator wants no second.
            let (symptom, allowed) = match downstream {
                Downstream::Output => {
                    ("A message leaves more than one record", 1 + usize::from(message.has_twin) + message.replays.len())
                }
                _ => ("A message leaves more than one row", 1),
            };
            if count > allowed {
                let predicate =
                    format!("has {count} {}s in {}, where one is claimed.", downstream.effect(), downstream.title());
                findings.accuse(facts, message, facts.end, symptom, &predicate);
            }
        }
    }
}

pub(super) fn atomic(facts: &Facts, findings: &mut Findings) {
    // Nothing waits for the row and the record of a replay.
    for message in facts.messages.iter().filter(|message| message.replays.is_empty() || message.succeeded.is_some()) {
        let has = |downstream| facts.effects_of(message, downstream).map(|count| count > 0);
        let (symptom, predicate) = match has(Downstream::Postgres).zip(has(Downstream::Output)) {
            Some((true, true)) if facts.record_deadline(message).is_some_and(|due| message.output > Some(due)) => (
                "A row's record is sent late",
                "had a row in the table, and still no record in the output at the deadline.",
            ),
            Some((true, true)) => {
                findings.exercised |= was_at_risk(facts, message);
                continue;
            }
            Some((false, false)) => {
                findings.exercised |= message.failed().is_some();
                continue;
            }
            Some((true, false)) if facts.record_deadline(message).is_some() && !is_the_brokers_loss(facts, message) => {
                (
                    "A row is stored, and its record is never sent",
                    "has a row in the table, and no record in the output.",
                )
            }
            Some((false, true)) => (
                "A record is sent for a row that was never stored",
                "has a record in the output, and no row in the table.",
            ),
            _ => continue,
        };
        findings.accuse(facts, message, facts.end, symptom, predicate);
    }
}

/// A part of `delivery.no-loss`: what the wire showed to be committed must be there in the end.
pub(super) fn kept(facts: &Facts, findings: &mut Findings) {
    let downstream = facts.setup.claims.main();
    for message in facts.messages.iter().filter(|message| message.succeeded.is_some() && message.settled.is_some()) {
        if facts.effects_of(message, downstream) != Some(0) || message.letter_stored().is_some() {
            continue;
        }
        if downstream == Downstream::Output && is_the_brokers_loss(facts, message) {
            findings.exercised = false;
            continue;
        }
        let predicate =
            format!("was settled, and in the end {} has no {} for it.", downstream.title(), downstream.effect());
        findings.accuse(facts, message, facts.end, "A write that seemed to succeed leaves nothing", &predicate);
    }
}

/// With nothing in its way, any consumer leaves one of each. A record may still be on its way after the settlement.
fn was_at_risk(facts: &Facts, message: &Message) -> bool {
    let relayed = message.succeeded.zip(message.output).filter(|(from, to)| from < to);
    !message.causes.is_empty()
        || message.closed.is_some()
        || relayed.is_some_and(|(from, to)| !facts.blows_within(Span { from, to }).is_empty())
}

/// Its record was confirmed, and a server has stopped since.
fn is_the_brokers_loss(facts: &Facts, message: &Message) -> bool {
    message.output.is_some_and(|at| facts.faults.iter().any(|fault| fault.fault.stops_a_server() && fault.span.to > at))
}
