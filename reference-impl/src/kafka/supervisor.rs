//! Puts the errors of all of a consumer's clients to its one strategy.

use std::sync::Mutex;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use tracing::warn;

use super::{PollError, PollErrorKind, PollErrorStrategy};
use crate::Error;
use crate::sync::lock;

pub(super) struct Supervisor {
    state: Mutex<State>,
    /// Cancelled for good once any client's login is rejected.
    pub(super) rejected: CancellationToken,
}

struct State {
    strategy: Box<dyn PollErrorStrategy>,
    /// The error that ended the current cycle.
    cause: Option<PollError>,
}

impl Supervisor {
    pub(super) fn new(strategy: Box<dyn PollErrorStrategy>) -> Self {
        Self { state: Mutex::new(State { strategy, cause: None }), rejected: CancellationToken::new() }
    }

    /// Returns the pause before the next poll, or `None` if the cycle is over.
    pub(super) fn report(&self, error: PollError) -> Option<Duration> {
        let mut state = lock(&self.state);
        if self.rejected.is_cancelled() {
            return None;
        }
        let strategy = &mut state.strategy;
        strategy.handle(&error);
        let can_continue = strategy.can_continue();
        warn!(reconnect = strategy.reconnect(), connected = strategy.connected(), can_continue, %error, "poll error");
        if error.kind == PollErrorKind::LoginRejected {
            self.rejected.cancel();
        } else if can_continue {
            return Some(strategy.pause());
        }
        state.cause = Some(error);
        None
    }

    pub(super) fn will_reconnect(&self) -> bool {
        let state = lock(&self.state);
        state.cause.is_some() && state.strategy.reconnect() && !self.rejected.is_cancelled()
    }

    /// Readies the strategy for another cycle, or says why there is none.
    pub(super) fn next_cycle(&self) -> Result<(), Error> {
        let mut state = lock(&self.state);
        match state.cause.take() {
            Some(error) if error.kind == PollErrorKind::LoginRejected => Err(Error::LoginRejected(error.reason)),
            Some(error) if !state.strategy.reconnect() => Err(Error::Stopped(error)),
            _ => {
                state.strategy.reset();
                Ok(())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kafka::Reconnect;

    #[test]
    fn a_later_error_does_not_undo_a_rejection() {
        let supervisor = Supervisor::new(Box::new(Reconnect::default()));
        supervisor.report(PollError::new(PollErrorKind::LoginRejected, "wrong password"));
        supervisor.report(PollError::new(PollErrorKind::Transient, "1/1 brokers are down"));
        assert!(matches!(supervisor.next_cycle(), Err(Error::LoginRejected(reason)) if reason == "wrong password"));
    }
}
