//! Groups a run's violations by cause, so that one bug is one finding however many scenarios it fails.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use serde::Serialize;

use super::{
    again::Again,
    entry::{Entry, Standing},
};
use crate::model::{Clause, ClauseKind, Violation};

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
    #[serde(flatten)]
    pub(super) violation: Violation,
}

impl Entry {
    /// The violations that no other accounts for, the most telling first. Known ones count only if there is no other.
    pub(crate) fn roots(&self) -> Vec<&Violation> {
        let clauses = if self.unexpected.is_empty() { self.violated() } else { self.unexpected.clone() };
        let mut roots: Vec<_> = self.outcome.violations.iter().filter(|one| clauses.contains(&one.clause)).collect();
        roots.retain(|one| !clauses.iter().any(|&other| one.clause.follows_from(other)));
        let explained: BTreeSet<_> = roots.iter().filter(|one| one.diagnosis.is_some()).map(|one| one.clause).collect();
        roots.retain(|one| one.diagnosis.is_some() || !explained.contains(&one.clause));
        let rank = |one: &Violation| (one.clause.kind(), one.diagnosis.is_none());
        roots.sort_by(|a, b| rank(a).cmp(&rank(b)).then(a.seconds().total_cmp(&b.seconds())));
        roots
    }
}

/// Guarantees come first, then what has a known cause, then what the most scenarios show. Known failures are left out.
pub(super) fn findings(entries: &[Entry], again: &Again) -> Vec<Finding> {
    let mut groups: Vec<Vec<(&Entry, &Violation)>> = Vec::new();
    let mut places = BTreeMap::new();
    for entry in entries.iter().filter(|entry| entry.standing() == Standing::Failed) {
        for violation in entry.roots() {
            let key = (violation.diagnosis.is_none().then_some(violation.clause), &violation.cause);
            let place = *places.entry(key).or_insert(groups.len());
            groups.resize_with(places.len(), Vec::new);
            groups[place].push((entry, violation));
        }
    }
    let mut findings: Vec<_> = groups.iter().filter_map(|shown| finding(shown, again)).collect();
    findings.sort_by_key(|one| (one.kind, one.example.violation.diagnosis.is_none(), Reverse(one.scenarios.len())));
    findings
}

fn finding(shown: &[(&Entry, &Violation)], again: &Again) -> Option<Finding> {
    let (entry, violation) = shown.iter().min_by(|(a, one), (b, other)| {
        one.clause.kind().cmp(&other.clause.kind()).then(a.outcome.seconds.total_cmp(&b.outcome.seconds))
    })?;
    let (id, clause) = (&entry.outcome.id, violation.clause);
    let broken = shown.iter().flat_map(|(entry, own)| {
        entry.violated().into_iter().filter(|&other| other == own.clause || other.follows_from(own.clause))
    });
    Some(Finding {
        kind: clause.kind(),
        clause,
        cause: violation.cause.clone(),
        remedy: violation.remedy.clone(),
        scenarios: shown.iter().map(|(entry, _)| entry.outcome.id.clone()).collect(),
        consequences: broken.filter(|&other| other != clause).collect(),
        example: Example { id: id.clone(), folder: entry.folder.clone(), violation: (*violation).clone() },
        again: again.command(id),
    })
}
