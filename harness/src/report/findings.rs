//! Groups a run's violations by cause, so that one bug is one finding however many scenarios it fails.

use super::{
    again::Again,
    entry::{Entry, Standing},
};
use crate::model::{Clause, ClauseKind, Evidence, Violation};
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

#[derive(Debug, Serialize)]
pub(super) struct Finding {
    pub(super) kind: ClauseKind,
    pub(super) clause: Clause,
    pub(super) cause: String,
    pub(super) remedy: String,
    /// The ids of the scenarios that show it.
    pub(super) scenarios: BTreeSet<String>,
    /// The clauses that were broken as a result.
    pub(super) consequences: BTreeSet<Clause>,
    pub(super) example: Example,
    /// The command that plays the example again.
    pub(super) again: String,
}

/// The scenario that shows a finding in the least time.
#[derive(Debug, Serialize)]
pub(super) struct Example {
    pub(super) id: String,
    pub(super) folder: String,
    pub(super) message: String,
    pub(super) evidence: Vec<Evidence>,
}

/// Guarantees come first, and then what the most scenarios show. Known failures are left out.
pub(super) fn findings(entries: &[Entry], again: &Again) -> Vec<Finding> {
    let mut groups: BTreeMap<_, Vec<(&Entry, &Violation)>> = BTreeMap::new();
    for entry in entries.iter().filter(|entry| entry.standing() == Standing::Failed) {
        let violated = entry.violated();
        for violation in &entry.outcome.violations {
            if !violated.iter().any(|&other| follows_from(violation.clause, other)) {
                groups.entry((violation.clause, &violation.cause)).or_default().push((entry, violation));
            }
        }
    }
    let mut findings: Vec<_> = groups.into_values().filter_map(|shown| finding(&shown, again)).collect();
    findings.sort_by_key(|finding| (finding.kind, std::cmp::Reverse(finding.scenarios.len())));
    findings
}

fn finding(shown: &[(&Entry, &Violation)], again: &Again) -> Option<Finding> {
    let (entry, violation) = shown.iter().min_by(|(a, _), (b, _)| a.outcome.seconds.total_cmp(&b.outcome.seconds))?;
    let (id, clause) = (&entry.outcome.id, violation.clause);
    let broken = shown.iter().flat_map(|(entry, _)| entry.violated());
    Some(Finding {
        kind: clause.kind(),
        clause,
        cause: violation.cause.clone(),
        remedy: violation.remedy.clone(),
        scenarios: shown.iter().map(|(entry, _)| entry.outcome.id.clone()).collect(),
        consequences: broken.filter(|&other| follows_from(other, clause)).collect(),
        example: Example {
            id: id.clone(),
            folder: entry.folder.clone(),
            message: violation.message.clone(),
            evidence: violation.evidence.clone(),
        },
        again: again.command(id),
    })
}

/// Whether a breach of `root` brings a breach of `clause` with it, in the same scenario.
fn follows_from(clause: Clause, root: Clause) -> bool {
    let roots = direct_roots(clause);
    roots.contains(&root) || roots.iter().any(|&between| follows_from(between, root))
}

/// A guarantee never follows from a policy, so that no finding of policy can hide a bug.
fn direct_roots(clause: Clause) -> &'static [Clause] {
    use self::Clause::*;
    match clause {
        NotEarly => &[StoredFirst, InRange],
        Progress => &[NotEarly, Recovers],
        NoLoss => &[Progress],
        Eventually => &[Recovers],
        NoRepeat => &[Eventually, Monotonic],
        Attempts => &[NoLoss, MaxDeliver],
        Routed | Stranded | PerKey | Parallel | AfterExhaustion => &[NoLoss],
        Drains => &[Eventually],
        _ => &[],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_clause_follows_from_itself_and_no_guarantee_from_a_policy() {
        for (&clause, &root) in Clause::ALL.iter().flat_map(|one| Clause::ALL.iter().map(move |other| (one, other))) {
            assert!(!follows_from(clause, root) || clause != root && root.kind() <= clause.kind(), "{clause}, {root}");
        }
    }
}
