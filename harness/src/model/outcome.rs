//! What came of one scenario.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{broker::Broker, clause::Clause, footprint::Growth, situation::Situation};

/// The verdict on one scenario.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// It ran as scripted, and every clause held.
    Pass,
    /// A clause was violated.
    Fail,
    /// It did not test what it set out to.
    Inconclusive,
    /// It does not apply to this subject or this stack.
    Skipped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub(crate) id: String,
    pub(crate) broker: Broker,
    pub(crate) verdict: Verdict,
    pub(crate) seconds: f64,
    pub(crate) violations: Vec<Violation>,
    /// Why it is inconclusive or skipped. May run over several lines, ending with the subject's last output.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
    /// The clauses that had something to judge, waived ones aside.
    pub(crate) exercised: BTreeSet<Clause>,
    /// The first breach of each waived clause.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) waived: BTreeMap<Clause, String>,
    /// Worth knowing, but no breach, such as a stranded message.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) notes: Vec<String>,
    /// The repeats that were no breach, each with its cause.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) excused: Vec<Excused>,
    /// It was played to its end with all its faults, so the clauses that it did not break held.
    #[serde(default)]
    pub(crate) finished: bool,
    /// The kinds of fault and signal that took effect.
    #[serde(skip)]
    pub(crate) faults: BTreeSet<String>,
    /// Each such kind, with each state that it found a message in.
    #[serde(skip)]
    pub(crate) situations: BTreeSet<Situation>,
    #[serde(skip)]
    pub(crate) growth: Vec<Growth>,
    /// It is inconclusive, and the machine was busy enough to be the cause.
    #[serde(skip)]
    pub(crate) may_tell_in_calm: bool,
}

impl Outcome {
    /// The outcome of a scenario that left nothing to judge.
    pub(crate) fn unjudged(id: &str, broker: Broker, verdict: Verdict, reason: String) -> Self {
        Self {
            id: id.to_owned(),
            broker,
            verdict,
            seconds: 0.0,
            violations: Vec::new(),
            reason: Some(reason),
            exercised: BTreeSet::new(),
            waived: BTreeMap::new(),
            notes: Vec::new(),
            excused: Vec::new(),
            finished: false,
            faults: BTreeSet::new(),
            situations: BTreeSet::new(),
            growth: Vec::new(),
            may_tell_in_calm: false,
        }
    }

    pub(crate) fn violates(&self, clause: Clause) -> bool {
        self.violations.iter().any(|violation| violation.clause == clause)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Violation {
    pub(crate) clause: Clause,
    /// In words that name no message or instance. With no diagnosis it says only what happened.
    #[serde(default)]
    pub(crate) cause: String,
    /// Empty with no diagnosis.
    #[serde(default)]
    pub(crate) remedy: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) diagnosis: Option<Diagnosis>,
    /// What the scenario is about, and the step that it had reached.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) during: String,
    pub(crate) message: String,
    pub(crate) evidence: Vec<Evidence>,
    /// What the instances printed around it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) log: Vec<Evidence>,
}

/// The entry of the catalogue of causes whose pattern a history fits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Diagnosis {
    pub(crate) id: String,
    /// What in this history shows it.
    pub(crate) because: String,
}

impl Violation {
    /// When it happened. Its evidence ends with that event.
    pub(crate) fn seconds(&self) -> f64 {
        self.evidence.last().map_or(0.0, |event| event.seconds)
    }
}

/// Something that would have been a breach, had Ackid or the broker not brought it about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Excused {
    pub(crate) seconds: f64,
    pub(crate) message: String,
    pub(crate) cause: String,
}

/// One event of the history, in words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Evidence {
    pub(crate) seconds: f64,
    pub(crate) text: String,
    /// The event that broke the clause.
    pub(crate) here: bool,
}
