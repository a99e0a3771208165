//! What a run sets out to do. It is saved before anything starts, so that even a killed run can be checked.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{
    model::{Broker, Clause, Downstream, Outcome, Verdict},
    report::{Again, Conditions, Entry, REPORT_FORMAT, Report, SuiteShare, Terms},
    runner::skip_reason,
    scenario::Scenario,
    subject::Subject,
};

/// How many scenarios every subject was given, in the releases whose plans do not record their coverage.
const FIRST_SUITE: [(Broker, usize); 2] = [(Broker::Kafka, 128), (Broker::Nats, 89)];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Plan {
    format: u32,
    pub(crate) subject: String,
    unsupported: BTreeSet<Clause>,
    /// `None` in a plan of a release that did not record it.
    coverage: Option<SuiteShare>,
    #[serde(default)]
    has_store: bool,
    pub(crate) again: Again,
    /// In the order in which they start.
    pub(crate) slots: Vec<Slot>,
}

/// One run of one scenario.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Slot {
    pub(crate) id: String,
    pub(crate) broker: Broker,
    repetition: Option<u32>,
    known_failing: bool,
    /// Why it does not apply to the subject.
    pub(crate) skip: Option<String>,
}

impl Plan {
    pub(crate) fn new(
        subject: &Subject,
        scenarios: &[Scenario],
        coverage: SuiteShare,
        repeat: u32,
        again: Again,
    ) -> Self {
        let once: Vec<_> = scenarios.iter().map(|scenario| Slot::new(scenario, subject, None)).collect();
        let slots = (1..=repeat)
            .flat_map(|round| {
                once.iter().map(move |slot| Slot { repetition: (repeat > 1).then_some(round), ..slot.clone() })
            })
            .collect();
        Self {
            format: REPORT_FORMAT,
            coverage: Some(coverage),
            subject: subject.name.clone(),
            unsupported: subject.unsupported.clone(),
            has_store: subject.deployment.downstreams.claims().has(Downstream::Store),
            again,
            slots,
        }
    }

    pub(crate) fn report(&self, conditions: Conditions, entries: Vec<Entry>) -> Report {
        let Self { subject, unsupported, again, .. } = self;
        let coverage = self.coverage.unwrap_or_else(|| self.unrecorded_coverage());
        Report::new(Terms { subject, unsupported, coverage, has_store: self.has_store, again }, conditions, entries)
    }

    /// Goes by the size that the suite had, on each broker that the run used.
    fn unrecorded_coverage(&self) -> SuiteShare {
        let is_built_in = !self.again.after.iter().any(|word| word == "--scenarios");
        let mut coverage = SuiteShare::default();
        for (broker, size) in FIRST_SUITE {
            let own = self.slots.iter().filter(|slot| slot.broker == broker);
            let count = own.map(|slot| &slot.id).collect::<BTreeSet<_>>().len();
            coverage.suite += size * usize::from(count > 0);
            coverage.selected += count.min(size) * usize::from(is_built_in);
        }
        coverage
    }
}

impl Slot {
    pub(crate) fn new(scenario: &Scenario, subject: &Subject, repetition: Option<u32>) -> Self {
        Self {
            id: scenario.id.clone(),
            broker: scenario.broker,
            repetition,
            known_failing: subject.is_known_failing(&scenario.id),
            skip: skip_reason(scenario, subject),
        }
    }

    /// Within the run's folder.
    pub(crate) fn folder(&self) -> String {
        self.repetition.map_or_else(|| self.id.clone(), |repetition| format!("repeat-{repetition}/{}", self.id))
    }

    pub(crate) fn entry(&self, outcome: Outcome) -> Entry {
        let (repetition, known_failing) = (self.repetition, self.known_failing);
        Entry { outcome, folder: self.folder(), repetition, known_failing, cut_short: false }
    }

    pub(crate) fn skipped(&self) -> Option<Entry> {
        Some(self.entry(Outcome::unjudged(&self.id, self.broker, Verdict::Skipped, self.skip.clone()?)))
    }

    pub(crate) fn inconclusive(&self, reason: String) -> Entry {
        self.entry(Outcome::unjudged(&self.id, self.broker, Verdict::Inconclusive, reason))
    }

    pub(crate) fn cut_short(&self, reason: &str) -> Entry {
        Entry { cut_short: true, ..self.inconclusive(reason.to_owned()) }
    }
}
