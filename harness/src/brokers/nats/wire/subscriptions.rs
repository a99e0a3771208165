//! One connection's subscriptions, so that a made-up reply can be addressed as the server would address it.

use std::collections::BTreeMap;

use crate::{
    rig::tap::{Malformed, limits, within},
    subject::overlap,
};

#[derive(Default)]
pub(super) struct Subscriptions(BTreeMap<String, Subscription>);

struct Subscription {
    pattern: String,
    received: usize,
    limit: usize,
}

impl Subscriptions {
    pub(super) fn add(&mut self, sid: String, pattern: String) -> Result<(), Malformed> {
        self.0.insert(sid, Subscription { pattern, received: 0, limit: usize::MAX });
        within(self.0.len(), limits::ENTRIES, "the number of subscriptions").map(drop)
    }

    /// Ends the subscription now, or once it has had this many messages in all.
    pub(super) fn remove(&mut self, sid: &str, after: Option<usize>) {
        self.update(sid, |subscription| subscription.limit = after.unwrap_or(0));
    }

    pub(super) fn count_message(&mut self, sid: &str) {
        self.update(sid, |subscription| subscription.received += 1);
    }

    pub(super) fn sid_for(&self, subject: &str) -> Option<&str> {
        self.0.iter().find(|(_, subscription)| overlap(&subscription.pattern, subject)).map(|(sid, _)| sid.as_str())
    }

    fn update(&mut self, sid: &str, change: impl FnOnce(&mut Subscription)) {
        if let Some(subscription) = self.0.get_mut(sid) {
            change(subscription);
            if subscription.received >= subscription.limit {
                self.0.remove(sid);
            }
        }
    }
}
