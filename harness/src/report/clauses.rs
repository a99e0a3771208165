//! Sums a run's scenarios up into a verdict on each clause, per broker.

use std::collections::BTreeSet;

use serde::Serialize;
use strum::Display;

use super::entry::Entry;
use crate::model::{Broker, Clause, ClauseKind};

#[derive(Debug, Serialize)]
pub(crate) struct ClauseVerdict {
    pub(super) clause: Clause,
    pub(super) kind: ClauseKind,
    pub(super) broker: Broker,
    pub(super) verdict: ClauseResult,
    /// The scenarios that show it to hold.
    pub(super) held: usize,
    pub(super) violated: usize,
    /// How many of the scenarios that violated it are known failures.
    pub(super) known: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(super) enum ClauseResult {
    Pass,
    Fail,
    Waived,
    Untested,
}

/// Guarantees come first.
pub(super) fn verdicts(entries: &[Entry], unsupported: &BTreeSet<Clause>) -> Vec<ClauseVerdict> {
    let brokers: BTreeSet<_> = entries.iter().map(|entry| entry.outcome.broker).collect();
    let mut clauses = Clause::ALL.to_vec();
    clauses.sort_by_key(|clause| clause.kind());
    let pairs = clauses.iter().flat_map(|&clause| brokers.iter().map(move |&broker| (clause, broker)));
    pairs
        .map(|(clause, broker)| verdict(clause, broker, entries, unsupported.contains(&clause)))
        .filter(|verdict| verdict.clause.applies_to(verdict.broker) || verdict.violated > 0)
        .collect()
}

fn verdict(clause: Clause, broker: Broker, entries: &[Entry], waived: bool) -> ClauseVerdict {
    let entries = entries.iter().filter(|entry| entry.outcome.broker == broker);
    let held = entries
        .clone()
        .filter(|entry| entry.upholds(clause.kind()) && entry.outcome.exercised.contains(&clause))
        .count();
    let violators = entries.filter(|entry| entry.violated().contains(&clause));
    let violated = violators.clone().count();
    let known = violators.filter(|entry| entry.known_failing && !entry.unexpected.contains(&clause)).count();
    let verdict = match (violated, waived, held) {
        (1.., _, _) => ClauseResult::Fail,
        (0, true, _) => ClauseResult::Waived,
        (0, false, 1..) => ClauseResult::Pass,
        (0, false, 0) => ClauseResult::Untested,
    };
    ClauseVerdict { clause, kind: clause.kind(), broker, verdict, held, violated, known }
}

pub(super) fn cell(verdict: &ClauseVerdict) -> String {
    match verdict.verdict {
        ClauseResult::Pass => format!("pass ({})", verdict.held),
        ClauseResult::Fail if verdict.known == verdict.violated => format!("fail ({}, known)", verdict.violated),
        ClauseResult::Fail => format!("FAIL ({})", verdict.violated),
        ClauseResult::Waived => "waived".to_owned(),
        ClauseResult::Untested => "untested".to_owned(),
    }
}
