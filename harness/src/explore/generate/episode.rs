//! An episode is a stretch of a schedule that needs a setting of its own, and that no overlap of troubles would give.

use super::setting::Setting;
use crate::explore::schedule::{Table, table};

#[derive(Clone, Debug, Default)]
pub(super) struct Episode {
    pub(super) steps: Vec<Table>,
    /// In place of the drawn keys.
    pub(super) policy: Table,
    pub(super) partitions: Option<i64>,
    /// Without it there is one, or as many as were drawn.
    pub(super) instances: Option<i64>,
}

impl Episode {
    pub(super) fn of(steps: Vec<Table>) -> Self {
        Self { steps, ..Self::default() }
    }

    pub(super) fn under(self, policy: Table) -> Self {
        Self { policy: self.policy.and(policy), ..self }
    }

    pub(super) fn with_instances(self, instances: i64) -> Self {
        Self { instances: Some(instances), ..self }
    }

    pub(super) fn with_partitions(self, partitions: i64) -> Self {
        Self { partitions: Some(partitions), ..self }
    }

    pub(super) fn with_destination(self) -> Self {
        self.under(table!(dead_letter = true))
    }

    /// The drawn setting, with what this needs.
    pub(super) fn fit(&self, drawn: &Setting) -> Setting {
        let mut policy = drawn.policy.clone();
        // The parts of a back-off belong together.
        policy.0.retain(|(key, _)| {
            self.policy.get("backoff_ms").is_none() || !(key.starts_with("backoff") || *key == "jitter")
        });
        let own = self.policy.0.iter().filter(|(key, _)| match *key {
            "dead_letter" => drawn.takes_destination,
            "attempts" => !drawn.has_fixed_attempts,
            _ => true,
        });
        Setting {
            partitions: self.partitions.filter(|_| drawn.is_kafka()).unwrap_or(drawn.partitions),
            instances: self.instances.unwrap_or(drawn.instances.max(1)),
            policy: policy.and(Table(own.cloned().collect())),
            ..drawn.clone()
        }
    }
}

pub(super) fn settled() -> Table {
    table!(await = "settled", within = "8s")
}

pub(super) fn leave(instance: &str) -> Vec<Table> {
    vec![table!(terminate = instance), table!(await = "exit", of = instance)]
}

/// This many messages for each partition.
pub(super) fn everywhere(name: &str, each: i64, partitions: i64) -> Table {
    table!(publish = name, count = each * partitions, spread = true)
}

pub(super) fn answered(answers: &[&str]) -> Table {
    table!(calls = answers.to_vec())
}
