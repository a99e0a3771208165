//! `explore.json`.

use serde::Serialize;

use super::{coverage::Coverage, finding::Finding};
use crate::model::{Broker, Clause, Growth, Nodes, Outcome};

pub(crate) const FORMAT: u32 = 1;

#[derive(Serialize)]
pub(super) struct Summary {
    pub(super) format: u32,
    pub(super) subject: String,
    pub(super) nodes: Nodes,
    pub(super) seed: u64,
    #[serde(flatten)]
    pub(super) coverage: Coverage,
    pub(super) finding: Option<Finding>,
    pub(super) unrepeated: Vec<Unrepeated>,
    /// Only a soak has any.
    pub(super) growth: Vec<GrowthOn>,
    #[serde(skip)]
    pub(super) is_soak: bool,
}

/// A violation that further runs of its schedule did not show.
#[derive(Serialize)]
pub(super) struct Unrepeated {
    pub(super) schedule: u64,
    pub(super) clause: Clause,
}

#[derive(Serialize)]
pub(super) struct GrowthOn {
    broker: Broker,
    #[serde(flatten)]
    growth: Growth,
}

impl Summary {
    pub(super) fn add(&mut self, outcome: &Outcome) {
        self.coverage.add(outcome);
        let growth = outcome.growth.iter().filter(|_| self.is_soak).cloned();
        self.growth.extend(growth.map(|growth| GrowthOn { broker: outcome.broker, growth }));
    }

    /// All but the finding.
    pub(super) fn in_full(&self) -> String {
        let mut lines = vec![self.coverage.in_full()];
        lines.extend(self.unrepeated.iter().map(|Unrepeated { schedule, clause }| {
            format!("Schedule {schedule} violated {clause} once, and not again")
        }));
        lines.extend(self.growth.iter().map(|GrowthOn { broker, growth }| format!("On {broker}, {growth}")));
        if self.is_soak && self.growth.is_empty() {
            lines
                .push("Growth was not measured: that takes 8 turns, and a subject without a `kill` command".to_owned());
        }
        lines.join("\n")
    }
}
