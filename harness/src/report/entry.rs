//! One scenario's part of a report.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::{Clause, ClauseKind, Outcome, Verdict};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    #[serde(flatten)]
    pub(crate) outcome: Outcome,
    /// Where its history and logs are, within the run's folder.
    pub(crate) folder: String,
    /// Counts from 1, in a run with `--repeat`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) repetition: Option<u32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) known_failing: bool,
    /// What it broke beyond the clauses that it is listed for.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) unexpected: BTreeSet<Clause>,
    /// It passed, as did all that is listed with it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) stale: bool,
    /// The run stopped before this scenario ended, so whatever history it left was not judged.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) cut_short: bool,
}

/// A verdict, seen against what the subject's file expects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    Passed,
    Failed,
    /// A known failure that failed.
    Known,
    /// A known failure that passed.
    Stale,
    Inconclusive,
    Skipped,
}

impl Entry {
    pub(crate) fn new(outcome: Outcome, folder: String) -> Self {
        let (repetition, known_failing, unexpected, stale, cut_short) = Default::default();
        Self { outcome, folder, repetition, known_failing, unexpected, stale, cut_short }
    }

    pub(crate) fn standing(&self) -> Standing {
        match (self.outcome.verdict, self.known_failing && self.unexpected.is_empty()) {
            (Verdict::Pass, _) if self.stale => Standing::Stale,
            (Verdict::Pass, _) => Standing::Passed,
            (Verdict::Fail, false) => Standing::Failed,
            (Verdict::Fail, true) => Standing::Known,
            (Verdict::Inconclusive, _) => Standing::Inconclusive,
            (Verdict::Skipped, _) => Standing::Skipped,
        }
    }

    pub(crate) fn fails_the_run(&self) -> bool {
        matches!(self.standing(), Standing::Failed | Standing::Stale)
    }

    pub(crate) fn violated(&self) -> BTreeSet<Clause> {
        self.outcome.violations.iter().map(|violation| violation.clause).collect()
    }

    pub(super) fn breaks(&self, kind: ClauseKind) -> bool {
        self.outcome.violations.iter().any(|violation| violation.clause.kind() == kind)
    }

    /// A scenario that failed may have stopped before another breach could show. But one that broke only policy, and
    /// was played to its end, has tested the guarantees.
    pub(super) fn upholds(&self, kind: ClauseKind) -> bool {
        match (self.outcome.verdict, kind) {
            (Verdict::Fail, ClauseKind::Guarantee) => self.outcome.finished && !self.breaks(kind),
            (verdict, _) => verdict == Verdict::Pass,
        }
    }

    pub(super) fn name(&self) -> String {
        let id = &self.outcome.id;
        self.repetition.map_or_else(|| id.clone(), |repetition| format!("{id} #{repetition}"))
    }
}
