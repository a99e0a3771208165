//! The timers that the wire shows, which take the place of those that the subject was told.

use std::{collections::BTreeMap, time::Duration};

use crate::model::{HOUR_MS, Policy, Time, Timer};

/// A subject must not buy itself endless time by asking the broker to keep it waiting.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Timers {
    /// The longest of each, in milliseconds.
    longest: BTreeMap<Timer, u64>,
    /// As the server last described the durable.
    pub(crate) durable: Option<Durable>,
}

#[derive(Clone, Copy)]
pub(crate) struct Durable {
    pub(crate) described: Time,
    pub(crate) ack_wait_ms: u64,
    /// `None` is no limit.
    pub(crate) max_deliver: Option<usize>,
}

impl Timers {
    pub(super) fn note(&mut self, timer: Timer, ms: u64) {
        let longest = self.longest.entry(timer).or_default();
        *longest = ms.clamp(*longest, HOUR_MS);
    }

    /// Zero if the wire has not shown it.
    pub(crate) fn get(&self, timer: Timer) -> Duration {
        let length = Duration::from_millis(self.longest.get(&timer).copied().unwrap_or_default());
        if matches!(timer, Timer::Fetch | Timer::Transaction) { length.min(LONGEST_WAIT) } else { length }
    }

    /// What the subject's file would say, if it stated them.
    pub(crate) fn as_policy(&self) -> Policy {
        Policy {
            ack_wait_ms: self.durable.map(|durable| durable.ack_wait_ms.min(HOUR_MS)).filter(|&ms| ms > 0),
            session_timeout_ms: self.longest.get(&Timer::Session).copied(),
            max_poll_interval_ms: self.longest.get(&Timer::Rebalance).copied(),
            ..Policy::default()
        }
    }
}
