//! What a run found, and the forms in which it is told.

mod clauses;
mod html;
mod junit;
mod scoreboard;
mod terminal;
#[cfg(test)]
mod tests;
mod text;

use std::collections::BTreeSet;

pub(crate) use html::plots::bench_page;
pub(crate) use scoreboard::Scoreboard;
use serde::{Deserialize, Serialize};
pub(crate) use terminal::{Terminal, complain};
pub(crate) use text::{Again, Wording, counted, escape};

use crate::{Verdict, clause::Clause, outcome::Outcome};

/// The version of `report.json`, and of the plan beside it.
pub(crate) const FORMAT: u32 = 1;

/// One scenario's part of a report.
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
    pub(crate) fn standing(&self) -> Standing {
        match (self.outcome.verdict, self.known_failing) {
            (Verdict::Pass, false) => Standing::Passed,
            (Verdict::Pass, true) => Standing::Stale,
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

    fn name(&self) -> String {
        let id = &self.outcome.id;
        self.repetition.map_or_else(|| id.clone(), |repetition| format!("{id} #{repetition}"))
    }
}

/// The verdict on a whole run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Conclusion {
    Conformant,
    Partial,
    Failed,
    Inconclusive,
}

impl Conclusion {
    pub(crate) fn exit_code(self) -> u8 {
        match self {
            Self::Conformant | Self::Partial => 0,
            Self::Failed => 1,
            Self::Inconclusive => 3,
        }
    }

    fn word(self) -> &'static str {
        match self {
            Self::Conformant => "conformant",
            Self::Partial => "partial",
            Self::Failed => "failed",
            Self::Inconclusive => "inconclusive",
        }
    }
}

/// `report.json`.
#[derive(Debug, Serialize)]
pub(crate) struct Report {
    format: u32,
    subject: String,
    pub(crate) result: Conclusion,
    /// The clauses that the subject does not claim, then the known failures that failed.
    waivers: Vec<String>,
    #[serde(flatten)]
    conditions: Conditions,
    clauses: Vec<clauses::ClauseVerdict>,
    pub(crate) scenarios: Vec<Entry>,
}

/// What only the run itself can tell, and no history does.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Conditions {
    pub(crate) stack: Option<String>,
    pub(crate) seconds: Option<f64>,
}

impl Report {
    pub(crate) fn new(
        subject: &str,
        unsupported: &BTreeSet<Clause>,
        conditions: Conditions,
        mut scenarios: Vec<Entry>,
    ) -> Self {
        scenarios.sort_by(|a, b| (&a.outcome.id, a.repetition).cmp(&(&b.outcome.id, b.repetition)));
        let known = scenarios.iter().filter(|entry| entry.standing() == Standing::Known);
        let mut waivers: Vec<_> = unsupported.iter().map(Clause::to_string).collect();
        waivers.extend(known.map(|entry| entry.outcome.id.clone()));
        waivers.dedup();
        let any = |standing| scenarios.iter().any(|entry| entry.standing() == standing);
        let result = if scenarios.iter().any(Entry::fails_the_run) {
            Conclusion::Failed
        } else if any(Standing::Inconclusive) || !any(Standing::Passed) {
            Conclusion::Inconclusive
        } else if waivers.is_empty() {
            Conclusion::Conformant
        } else {
            Conclusion::Partial
        };
        let clauses = clauses::verdicts(&scenarios, unsupported);
        Self { format: FORMAT, subject: subject.to_owned(), result, waivers, conditions, clauses, scenarios }
    }
}
