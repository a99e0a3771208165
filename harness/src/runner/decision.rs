//! Notices that a scenario has failed for good, and keeps it from waiting much longer.
//!
//! Its next steps are still played while they come quickly, since a kill may turn an early commit into a loss.

use std::time::Duration;

use crate::{judge::Facts, model::Time};

/// How often the guarantees are judged.
const LOOK: Duration = Duration::from_millis(500);
/// The longest that one wait may then take. A breach has to last this long, too.
const LONGEST_WAIT: Duration = Duration::from_secs(3);
const LONGEST_IN_ALL: Duration = Duration::from_secs(8);

#[derive(Default)]
pub(super) struct Decision {
    looked: Time,
    since: Option<Time>,
}

impl Decision {
    /// Whether a wait that began at this time is to end the scenario now.
    pub(super) fn ends_wait(&mut self, groups: &[Facts], began: Time, now: Time) -> bool {
        if now < self.looked + LOOK {
            return false;
        }
        self.looked = now;
        self.since = groups.iter().any(Facts::is_decided).then(|| self.since.unwrap_or(now));
        let has_lasted = |from: Time, length| now >= from + length + groups[0].stall(from, now);
        self.since.is_some_and(|since| has_lasted(since.max(began), LONGEST_WAIT) || has_lasted(since, LONGEST_IN_ALL))
    }
}
