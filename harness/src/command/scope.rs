//! What a run's scenarios were chosen from, and how.

use std::collections::BTreeSet;

use crate::{
    report::{Chosen, SuiteShare},
    scenario::Scenario,
};

#[derive(Default)]
pub(crate) struct Scope {
    /// What the subject is given when nothing is chosen.
    pub(super) usual: BTreeSet<String>,
    /// The user's own scenarios run in its place, and may have the same ids.
    pub(super) is_replaced: bool,
    /// What it is given of the suite in use, with what was chosen beyond that, in all shards.
    pub(super) ids: BTreeSet<String>,
    pub(super) chosen: Option<Chosen>,
}

impl Scope {
    pub(super) fn share_of(&self, chosen: &[Scenario]) -> SuiteShare {
        let selected = chosen.iter().filter(|one| !self.is_replaced && self.usual.contains(&one.id)).count();
        SuiteShare { selected, suite: self.usual.len() }
    }

    pub(super) fn chosen(&self, repeat: u32) -> Option<Chosen> {
        self.chosen.clone().map(|chosen| Chosen { repeat, ..chosen })
    }
}
