//! Finds the variants of a scenario that come to the same for one subject, so that only one of them runs.

use super::definition::Scenario;
use crate::{model::Policy, subject::Subject};

/// Tells each of a run's scenarios which of its variants are in the run too.
pub(crate) fn introduce_variants(scenarios: &mut [Scenario]) {
    scenarios.iter_mut().for_each(|scenario| scenario.variants.clear());
    let all = scenarios.to_vec();
    for scenario in scenarios {
        let others = all.iter().filter(|other| other.family == scenario.family && other.id != scenario.id);
        scenario.variants = others.cloned().collect();
    }
}

impl Scenario {
    /// The id of the variant that runs in its place: of those that are alike, the one that the subject changes least.
    pub(super) fn stand_in(&self, subject: &Subject) -> Option<&str> {
        let habit = Policy { group_protocol: subject.habits(self.broker).protocol, ..Policy::default() };
        let given = |one: &Self| subject.policy.over(&one.policy).over(&habit);
        let played = |one: &Self| (given(one).variables(self.broker), given(one).has_destination());
        let rank = |one: &Self| (given(one).departures(&one.policy, self.broker).len(), one.id.clone());
        let alike = self.variants.iter().filter(|other| played(other) == played(self) && other.fit(subject).is_ok());
        alike.min_by_key(|other| rank(other)).filter(|other| rank(other) < rank(self)).map(|other| other.id.as_str())
    }
}
