//! Sums a run's scenarios up into a verdict on each clause, per broker.

use std::collections::BTreeSet;

use serde::Serialize;

use super::Entry;
use crate::{Broker, Verdict, clause::Clause};

#[derive(Debug, Serialize)]
pub(super) struct ClauseVerdict {
    pub(super) clause: Clause,
    pub(super) broker: Broker,
    pub(super) verdict: Finding,
    /// The scenarios that exercised it and passed. One that failed may have stopped before a breach could show.
    pub(super) held: usize,
    pub(super) violated: usize,
    /// How many of the scenarios that violated it are known failures.
    pub(super) known: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Finding {
    Pass,
    Fail,
    Waived,
    Untested,
}

pub(super) fn verdicts(entries: &[Entry], unsupported: &BTreeSet<Clause>) -> Vec<ClauseVerdict> {
    let brokers: BTreeSet<_> = entries.iter().map(|entry| entry.outcome.broker).collect();
    let pairs = Clause::ALL.iter().flat_map(|&clause| brokers.iter().map(move |&broker| (clause, broker)));
    pairs
        .map(|(clause, broker)| verdict(clause, broker, entries, unsupported.contains(&clause)))
        .filter(|verdict| verdict.clause.applies_to(verdict.broker) || verdict.violated > 0)
        .collect()
}

fn verdict(clause: Clause, broker: Broker, entries: &[Entry], waived: bool) -> ClauseVerdict {
    let entries = entries.iter().filter(|entry| entry.outcome.broker == broker);
    let passed = entries.clone().filter(|entry| entry.outcome.verdict == Verdict::Pass);
    let held = passed.filter(|entry| entry.outcome.exercised.contains(&clause)).count();
    let violators = entries.filter(|entry| entry.violated().contains(&clause));
    let violated = violators.clone().count();
    let known = violators.filter(|entry| entry.known_failing).count();
    let verdict = match (violated, waived, held) {
        (1.., _, _) => Finding::Fail,
        (0, true, _) => Finding::Waived,
        (0, false, 1..) => Finding::Pass,
        (0, false, 0) => Finding::Untested,
    };
    ClauseVerdict { clause, broker, verdict, held, violated, known }
}
