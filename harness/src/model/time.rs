//! Moments and stretches on a history's clock.

use std::time::Duration;

/// Since the history began.
pub(crate) type Time = Duration;

/// No two events of a history are closer than this.
pub(crate) const TICK: Duration = Duration::from_micros(1);

/// Later than any event, yet safe to add to.
pub(crate) const NEVER: Time = Duration::from_secs(1 << 50);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub(crate) from: Time,
    pub(crate) to: Time,
}

impl Span {
    pub(crate) fn at(time: Time) -> Self {
        Self { from: time, to: time }
    }

    pub(crate) fn contains(self, time: Time) -> bool {
        self.from <= time && time < self.to
    }

    pub(crate) fn overlaps(self, from: Time, to: Time) -> bool {
        self.from <= to && from < self.to
    }
}
