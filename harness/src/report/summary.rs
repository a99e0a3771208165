//! What a whole run comes to, which is also `report.json`.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use strum::Display;

use super::{
    again::Again,
    clauses::{self, ClauseResult, ClauseVerdict},
    entry::{Entry, Standing},
    findings::{Finding, findings},
    origin::Origin,
};
use crate::model::{Broker, Clause, ClauseKind};

/// The version of `report.json`, and of the plan beside it.
pub(crate) const REPORT_FORMAT: u32 = 1;

/// The verdict on a whole run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Conclusion {
    /// The whole suite passed.
    Conformant,
    /// A part of the suite, other scenarios, or all that a store shows, passed.
    Passed,
    /// It passed with waivers.
    Partial,
    Failed,
    Inconclusive,
}

impl Conclusion {
    pub(crate) fn exit_code(self) -> u8 {
        match self {
            Self::Conformant | Self::Passed | Self::Partial => 0,
            Self::Failed => 1,
            Self::Inconclusive => 3,
        }
    }
}

/// The verdict on all the clauses of one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(super) enum KindResult {
    Pass,
    Fail,
    /// None was broken, but one was waived.
    Partial,
    /// None was broken, but a scenario was inconclusive or none tested them.
    Inconclusive,
}

impl KindResult {
    /// For the guarantees and for the policy, on the brokers that are `wanted`.
    pub(super) fn of(clauses: &[ClauseVerdict], scenarios: &[Entry], wanted: impl Fn(Broker) -> bool) -> [Self; 2] {
        let is_doubtful = |entry: &Entry| wanted(entry.outcome.broker) && entry.standing() == Standing::Inconclusive;
        [ClauseKind::Guarantee, ClauseKind::Policy].map(|kind| {
            let any =
                |result| clauses.iter().any(|one| wanted(one.broker) && one.kind == kind && one.verdict == result);
            if any(ClauseResult::Fail) {
                Self::Fail
            } else if scenarios.iter().any(is_doubtful) || !any(ClauseResult::Pass) {
                Self::Inconclusive
            } else if any(ClauseResult::Waived) {
                Self::Partial
            } else {
                Self::Pass
            }
        })
    }
}

/// How much of the suite a run took up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SuiteShare {
    /// The scenarios of the suite that the run selected.
    pub(crate) selected: usize,
    /// The scenarios that `ackid run` takes up for this subject when nothing is chosen.
    pub(crate) suite: usize,
}

impl SuiteShare {
    pub(super) fn is_whole(self) -> bool {
        self.suite > 0 && self.selected >= self.suite
    }
}

/// What a run knows before it starts.
pub(crate) struct Terms<'a> {
    pub(crate) subject: &'a str,
    pub(crate) origin: &'a Origin,
    pub(crate) unsupported: &'a BTreeSet<Clause>,
    pub(crate) coverage: SuiteShare,
    /// Its relay does not show every guarantee, so that no run of it is conformant.
    pub(crate) has_store: bool,
    pub(crate) again: &'a Again,
}

#[derive(Debug, Serialize)]
pub(crate) struct Report {
    format: u32,
    pub(super) subject: String,
    #[serde(flatten)]
    pub(super) origin: Origin,
    pub(crate) result: Conclusion,
    pub(super) guarantees: KindResult,
    pub(super) policy: KindResult,
    pub(super) coverage: SuiteShare,
    /// The clauses that the subject does not claim, then the known failures that failed.
    pub(super) waivers: Vec<String>,
    #[serde(flatten)]
    pub(super) conditions: Conditions,
    pub(super) findings: Vec<Finding>,
    pub(super) clauses: Vec<ClauseVerdict>,
    pub(crate) scenarios: Vec<Entry>,
}

/// What only the run itself can tell, and no history does.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Conditions {
    pub(crate) stack: Option<String>,
    pub(crate) seconds: Option<f64>,
}

impl Report {
    pub(crate) fn new(terms: Terms, conditions: Conditions, mut scenarios: Vec<Entry>) -> Self {
        scenarios.sort_by(|a, b| (&a.outcome.id, a.repetition).cmp(&(&b.outcome.id, b.repetition)));
        let known = scenarios.iter().filter(|entry| entry.standing() == Standing::Known);
        let mut waivers: Vec<_> = terms.unsupported.iter().map(Clause::to_string).collect();
        waivers.extend(known.map(|entry| entry.outcome.id.clone()));
        waivers.dedup();
        let any = |standing| scenarios.iter().any(|entry| entry.standing() == standing);
        let result = if scenarios.iter().any(Entry::fails_the_run) {
            Conclusion::Failed
        } else if any(Standing::Inconclusive) || !any(Standing::Passed) {
            Conclusion::Inconclusive
        } else if !waivers.is_empty() {
            Conclusion::Partial
        } else if terms.coverage.is_whole() && !terms.has_store {
            Conclusion::Conformant
        } else {
            Conclusion::Passed
        };
        let clauses = clauses::verdicts(&scenarios, terms.unsupported);
        let [guarantees, policy] = KindResult::of(&clauses, &scenarios, |_| true);
        let (subject, coverage, findings) =
            (terms.subject.to_owned(), terms.coverage, findings(&scenarios, terms.again));
        Self {
            format: REPORT_FORMAT,
            subject,
            origin: terms.origin.clone(),
            result,
            guarantees,
            policy,
            coverage,
            waivers,
            conditions,
            findings,
            clauses,
            scenarios,
        }
    }

    pub(super) fn results_by_kind(&self) -> [(ClauseKind, &'static str, KindResult); 2] {
        [(ClauseKind::Guarantee, "Guarantees", self.guarantees), (ClauseKind::Policy, "Policy", self.policy)]
    }
}
