//! Asks the broker directly whether it is alive, and how far each group has come.

use std::collections::BTreeMap;

use super::venue::Venue;
use crate::model::{Event, GroupState, Time};

#[derive(Default)]
pub(super) struct Monitor {
    observed: BTreeMap<String, GroupState>,
    /// When the broker and Toxiproxy were last seen alive.
    pub(super) healthy: Time,
}

impl Monitor {
    /// Records what has changed. A broker too busy to answer is asked again later.
    pub(super) async fn observe(&mut self, venue: &Venue<'_>, groups: Vec<String>) {
        for group in groups {
            if let Ok(state) = venue.booking.observe(&group).await
                && self.observed.insert(group.clone(), state.clone()).unwrap_or_default() != state
            {
                venue.recorder.record(Event::Observed { group, state });
            }
        }
    }
}
