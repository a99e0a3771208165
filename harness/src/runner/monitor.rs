//! Asks the broker directly whether it is alive, and how far each group has come.

use std::collections::BTreeMap;

use super::venue::Venue;
use crate::model::{Event, GroupState, Time};

#[derive(Default)]
pub(super) struct Monitor {
    observed: BTreeMap<(String, usize), GroupState>,
    /// When the broker and Toxiproxy were last seen alive.
    pub(super) healthy: Time,
}

impl Monitor {
    /// Records what has changed. A broker too busy to answer is asked again later.
    pub(super) async fn observe(&mut self, venue: &Venue<'_>, groups: Vec<String>) {
        for group in groups {
            for (index, state) in venue.booking.observe(&group).await.into_iter().flatten().enumerate() {
                if self.observed.insert((group.clone(), index), state.clone()).unwrap_or_default() != state {
                    venue.recorder.record(Event::Observed { group: group.clone(), state });
                }
            }
        }
    }
}
