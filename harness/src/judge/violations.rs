//! Turns the breaches of a clause into violations, each with its evidence and, if a pattern fits, its cause.

use std::collections::BTreeSet;

use super::{clauses::Breach, diagnosis::diagnose, evidence::evidence, facts::Facts};
use crate::model::{Clause, Event, Violation};

/// More breaches of one clause seldom say more.
const SHOWN_PER_CLAUSE: usize = 3;

/// The first few, and the first with each further symptom.
pub(super) fn violations(clause: Clause, breaches: Vec<Breach>, facts: &Facts) -> Vec<Violation> {
    let (all, mut symptoms) = (breaches.len(), BTreeSet::new());
    let shown = breaches.into_iter().enumerate();
    let shown = shown.filter(|(index, breach)| symptoms.insert(breach.symptom) | (*index < SHOWN_PER_CLAUSE));
    let mut violations: Vec<_> = shown.map(|(_, breach)| violation(clause, breach, facts)).collect();
    let more = all - violations.len();
    if let Some(last) = violations.last_mut().filter(|_| more > 0) {
        last.message += &format!(" There are {more} more like it.");
    }
    violations
}

fn violation(clause: Clause, breach: Breach, facts: &Facts) -> Violation {
    let (cause, remedy, diagnosis) = match diagnose(clause, &breach, facts) {
        Some((cause, remedy, diagnosis)) => (cause, remedy, Some(diagnosis)),
        None => (breach.symptom.to_owned(), String::new(), None),
    };
    let (during, evidence) = (during(&breach, facts), evidence(clause, &breach, facts));
    Violation { clause, cause, remedy, diagnosis, during, message: breach.text, evidence, log: Vec::new() }
}

fn during(breach: &Breach, facts: &Facts) -> String {
    let earlier = &facts.records[..facts.records.partition_point(|record| record.at <= breach.at)];
    let step = earlier.iter().rev().find_map(|record| match &record.event {
        Event::Step { text } => Some(format!("The step at the time: {text}.")),
        _ => None,
    });
    let about = facts.setup.about.trim_end_matches('.');
    let about = (!about.is_empty()).then(|| format!("{about}."));
    about.into_iter().chain(step).collect::<Vec<_>>().join(" ")
}
