//! Holds a run's verdicts against the failures that its subject's file expects.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{
    model::{Clause, Verdict, unexpected},
    report::Entry,
    subject::KnownFailing,
};

/// One entry of `known_failing`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Known {
    /// All that it matches, whether or not this run takes them up.
    pub(crate) ids: BTreeSet<String>,
    /// With none, any failure is expected.
    pub(crate) clauses: BTreeSet<Clause>,
}

impl Known {
    pub(crate) fn resolve(list: &KnownFailing, suite: &BTreeSet<String>) -> Vec<Self> {
        let known = list.entries.iter().map(|entry| Self {
            ids: suite.iter().filter(|id| entry.pattern.matches(id)).cloned().collect(),
            clauses: entry.clauses.clone(),
        });
        known.collect()
    }

    /// Every scenario that it matches has had its turn, and those that applied have passed.
    pub(crate) fn is_stale(&self, entries: &[Entry]) -> bool {
        let own: Vec<_> = entries.iter().map(|entry| &entry.outcome).filter(|one| self.ids.contains(&one.id)).collect();
        own.iter().any(|one| one.verdict == Verdict::Pass)
            && own.iter().all(|one| matches!(one.verdict, Verdict::Pass | Verdict::Skipped))
            && self.ids.iter().all(|id| own.iter().any(|one| one.id == *id))
    }
}

/// Notes whether the entry is listed, and what it broke that is not.
pub(crate) fn mark<'k>(entry: &mut Entry, list: impl IntoIterator<Item = &'k Known>) {
    let matching: Vec<_> = list.into_iter().filter(|known| known.ids.contains(&entry.outcome.id)).collect();
    let expected = matching.iter().flat_map(|known| known.clauses.iter().copied()).collect();
    let is_narrow = !matching.is_empty() && matching.iter().all(|known| !known.clauses.is_empty());
    entry.known_failing = !matching.is_empty();
    entry.unexpected = if is_narrow { unexpected(&entry.violated(), &expected) } else { BTreeSet::new() };
}

/// Also notes the passes that leave an entry of the list with nothing to expect.
pub(crate) fn mark_all(entries: &mut [Entry], list: &[Known]) {
    let stale: BTreeSet<_> = list.iter().filter(|known| known.is_stale(entries)).flat_map(|known| &known.ids).collect();
    for entry in entries {
        mark(entry, list);
        entry.stale = entry.outcome.verdict == Verdict::Pass && stale.contains(&entry.outcome.id);
    }
}
