//! The timers that the wire shows, which take the place of those that the subject was told.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    history::Timer,
    policy::{HOUR_MS, Policy},
};

/// A subject must not buy itself endless time by asking the broker to keep it waiting.
const LONGEST_FETCH: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Timers {
    /// The longest of each, in milliseconds.
    longest: BTreeMap<Timer, u64>,
    /// As the server last described the durable.
    pub(super) ack_wait_ms: Option<u64>,
}

impl Timers {
    pub(super) fn note(&mut self, timer: Timer, ms: u64) {
        let longest = self.longest.entry(timer).or_default();
        *longest = ms.clamp(*longest, HOUR_MS);
    }

    /// Zero if the wire has not shown it.
    pub(super) fn get(&self, timer: Timer) -> Duration {
        let length = Duration::from_millis(self.longest.get(&timer).copied().unwrap_or_default());
        if timer == Timer::Fetch { length.min(LONGEST_FETCH) } else { length }
    }

    /// What the subject's file would say, if it stated them.
    pub(crate) fn as_policy(&self) -> Policy {
        Policy {
            ack_wait_ms: self.ack_wait_ms.map(|ms| ms.min(HOUR_MS)),
            session_timeout_ms: self.longest.get(&Timer::Session).copied(),
            max_poll_interval_ms: self.longest.get(&Timer::Rebalance).copied(),
            ..Policy::default()
        }
    }
}
