//! What a run sets out to do. It is saved before anything starts, so that even a killed run can be checked.

use std::{collections::BTreeSet, time::SystemTime};

use serde::{Deserialize, Serialize};

use super::{
    known::{Known, mark_all},
    scope::Scope,
};
use crate::{
    model::{Broker, Clause, Downstream, Outcome, Verdict},
    report::{Again, Conditions, Entry, Origin, REPORT_FORMAT, Report, SuiteShare, Terms},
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
    #[serde(flatten)]
    pub(crate) origin: Origin,
    pub(crate) unsupported: BTreeSet<Clause>,
    #[serde(default)]
    pub(crate) known: Vec<Known>,
    /// The ids that a known failure can stand for: the subject's suite, and what was chosen beyond it.
    #[serde(default)]
    pub(crate) suite: BTreeSet<String>,
    #[serde(default)]
    pub(crate) coverage: SuiteShare,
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
    /// Only in a plan that has no list of known failures.
    #[serde(default, skip_serializing)]
    known_failing: bool,
    /// Why it does not apply to the subject.
    pub(crate) skip: Option<String>,
}

impl Plan {
    pub(crate) fn new(subject: &Subject, scenarios: &[Scenario], scope: &Scope, repeat: u32, again: Again) -> Self {
        let once: Vec<_> = scenarios.iter().map(|scenario| Slot::new(scenario, subject, None)).collect();
        let slots = (1..=repeat)
            .flat_map(|round| {
                once.iter().map(move |slot| Slot { repetition: (repeat > 1).then_some(round), ..slot.clone() })
            })
            .collect();
        Self {
            format: REPORT_FORMAT,
            subject: subject.name.clone(),
            origin: Origin {
                date: Some(humantime::format_rfc3339_seconds(SystemTime::now()).to_string()),
                version: Some(env!("CARGO_PKG_VERSION").to_owned()),
                selection: scope.chosen(repeat),
            },
            unsupported: subject.unsupported.clone(),
            known: Known::resolve(&subject.known_failing, &scope.ids),
            suite: scope.ids.clone(),
            coverage: scope.share_of(scenarios),
            has_store: subject.deployment.downstreams.claims().has(Downstream::Store),
            again,
            slots,
        }
    }

    pub(crate) fn report(&self, conditions: Conditions, mut entries: Vec<Entry>) -> Report {
        mark_all(&mut entries, &self.known);
        let &Self { ref subject, ref origin, ref unsupported, ref again, coverage, has_store, .. } = self;
        Report::new(Terms { subject, origin, unsupported, coverage, has_store, again }, conditions, entries)
    }

    /// Fills in what the plans of earlier releases do not record.
    pub(super) fn migrate(mut self) -> Self {
        let listed: BTreeSet<_> = self.slots.iter().filter(|slot| slot.known_failing).map(|slot| &slot.id).collect();
        self.known.extend(listed.into_iter().map(|id| Known { ids: [id.clone()].into(), clauses: BTreeSet::new() }));
        self.suite.extend(self.slots.iter().map(|slot| slot.id.clone()));
        if self.coverage == SuiteShare::default() && self.origin.version.is_none() {
            self.coverage = self.unrecorded_coverage();
        }
        self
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
        let (id, skip) = (scenario.id.clone(), skip_reason(scenario, subject));
        Self { id, broker: scenario.broker, repetition, known_failing: false, skip }
    }

    /// Within the run's folder.
    pub(crate) fn folder(&self) -> String {
        self.repetition.map_or_else(|| self.id.clone(), |repetition| format!("repeat-{repetition}/{}", self.id))
    }

    pub(crate) fn entry(&self, outcome: Outcome) -> Entry {
        Entry { repetition: self.repetition, ..Entry::new(outcome, self.folder()) }
    }

    pub(crate) fn skipped_for(&self, reason: String) -> Entry {
        self.entry(Outcome::unjudged(&self.id, self.broker, Verdict::Skipped, reason))
    }

    pub(crate) fn skipped(&self) -> Option<Entry> {
        Some(self.skipped_for(self.skip.clone()?))
    }

    pub(crate) fn inconclusive(&self, reason: String) -> Entry {
        self.entry(Outcome::unjudged(&self.id, self.broker, Verdict::Inconclusive, reason))
    }

    pub(crate) fn cut_short(&self, reason: &str) -> Entry {
        Entry { cut_short: true, ..self.inconclusive(reason.to_owned()) }
    }
}
