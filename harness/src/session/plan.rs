//! What a run sets out to do. It is saved before anything starts, so that even a killed run can be checked.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{
    Broker, Subject, Verdict,
    clause::Clause,
    outcome::Outcome,
    report::{Again, Conditions, Entry, FORMAT, Report},
    runner::skip_reason,
    scenario::Scenario,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Plan {
    format: u32,
    pub(super) subject: String,
    unsupported: BTreeSet<Clause>,
    pub(super) again: Again,
    /// In the order in which they start.
    pub(super) slots: Vec<Slot>,
}

/// One run of one scenario.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Slot {
    pub(super) id: String,
    pub(super) broker: Broker,
    repetition: Option<u32>,
    known_failing: bool,
    /// Why it does not apply to the subject.
    pub(super) skip: Option<String>,
}

impl Plan {
    pub(super) fn new(subject: &Subject, scenarios: &[Scenario], repeat: u32, again: Again) -> Self {
        let once: Vec<_> = scenarios.iter().map(|scenario| Slot::new(scenario, subject, None)).collect();
        let slots = (1..=repeat)
            .flat_map(|round| {
                once.iter().map(move |slot| Slot { repetition: (repeat > 1).then_some(round), ..slot.clone() })
            })
            .collect();
        Self { format: FORMAT, subject: subject.name.clone(), unsupported: subject.unsupported.clone(), again, slots }
    }

    pub(super) fn report(&self, conditions: Conditions, entries: Vec<Entry>) -> Report {
        Report::new(&self.subject, &self.unsupported, conditions, entries)
    }
}

impl Slot {
    pub(super) fn new(scenario: &Scenario, subject: &Subject, repetition: Option<u32>) -> Self {
        Self {
            id: scenario.id.clone(),
            broker: scenario.broker,
            repetition,
            known_failing: subject.is_known_failing(&scenario.id),
            skip: skip_reason(scenario, subject),
        }
    }

    /// Within the run's folder.
    pub(super) fn folder(&self) -> String {
        self.repetition.map_or_else(|| self.id.clone(), |repetition| format!("repeat-{repetition}/{}", self.id))
    }

    pub(super) fn entry(&self, outcome: Outcome) -> Entry {
        let (repetition, known_failing) = (self.repetition, self.known_failing);
        Entry { outcome, folder: self.folder(), repetition, known_failing, cut_short: false }
    }

    pub(super) fn skipped(&self) -> Option<Entry> {
        Some(self.entry(Outcome::unjudged(&self.id, self.broker, Verdict::Skipped, self.skip.clone()?)))
    }

    pub(super) fn inconclusive(&self, reason: String) -> Entry {
        self.entry(Outcome::unjudged(&self.id, self.broker, Verdict::Inconclusive, reason))
    }

    pub(super) fn cut_short(&self, reason: &str) -> Entry {
        Entry { cut_short: true, ..self.inconclusive(reason.to_owned()) }
    }
}
