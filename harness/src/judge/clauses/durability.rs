//! The `durability.*` clauses, which judge a choice that the wire shows, before any node is lost.

use super::breach::Findings;
use crate::{
    judge::facts::Facts,
    model::{Clause, Event, Wire},
};

pub(super) fn writes(facts: &Facts, findings: &mut Findings) {
    // Loose mode may commit before it writes at all.
    if !facts.is_loose() {
        let symptom = "A write that stands in for a message is not confirmed by every replica";
        choices(facts, findings, Clause::DurableWrites, symptom);
    }
}

pub(super) fn state(facts: &Facts, findings: &mut Findings) {
    choices(facts, findings, Clause::DurableState, "The durable does not outlast a restart or an outage");
}

fn choices(facts: &Facts, findings: &mut Findings, clause: Clause, symptom: &'static str) {
    // The choice is the same in every scenario, and would hide what the others are there to show.
    let targets = &facts.setup.targets;
    for record in facts.records.iter().filter(|_| targets.is_empty() || targets.contains(&clause)) {
        let Event::Wire { process, wire: Wire::Durability { of, weakness }, .. } = &record.event else { continue };
        let Some(process) = facts.processes.get(process) else { continue };
        findings.exercised = true;
        if let Some(weakness) = weakness {
            findings.report(record.at, symptom, format!("Instance {} has {of} kept {weakness}.", process.instance));
        }
    }
}
