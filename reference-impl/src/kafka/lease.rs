//! Holds calls back after the process was frozen, until the client can know whether it is still a member.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::sync::lock;

/// A thawed process still has its buffers, though its partitions may long since belong to another member.
pub(super) struct Lease {
    /// The longest gap between renewals that cannot have cost the membership.
    term: Duration,
    /// Time for a heartbeat to be answered, and for the revocation it may bring.
    probation: Duration,
    state: Mutex<State>,
}

struct State {
    renewed: Instant,
    doubted_until: Instant,
}

impl Lease {
    pub(super) fn new(session_timeout: Duration, heartbeat: Duration, now: Instant) -> Self {
        Self {
            term: session_timeout.saturating_sub(heartbeat * 2).max(session_timeout / 2),
            probation: heartbeat * 2 + Duration::from_secs(1),
            state: Mutex::new(State { renewed: now, doubted_until: now }),
        }
    }

    /// Notes that the polling thread is running.
    pub(super) fn renew(&self, now: Instant) {
        let mut state = lock(&self.state);
        if now - state.renewed >= self.term {
            state.doubted_until = now + self.probation;
        }
        state.renewed = now;
    }

    pub(super) fn holds(&self, now: Instant) -> bool {
        let state = lock(&self.state);
        now - state.renewed < self.term && now >= state.doubted_until
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_freeze_suspends_it_until_heartbeats_had_their_say() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let lease = Lease::new(Duration::from_secs(6), Duration::from_millis(500), start);
        assert!(lease.holds(at(4)));
        assert!(!lease.holds(at(8)), "a worker may wake before the polling thread");
        lease.renew(at(8));
        assert!(!lease.holds(at(9)));
        assert!(lease.holds(at(10)));
    }
}
