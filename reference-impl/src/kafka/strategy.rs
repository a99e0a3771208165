//! The choices of what to do about a poll error.

use std::time::Duration;

use super::{PollError, PollErrorKind};

/// Decides whether a cycle, the life of one client, survives a poll error, and whether another follows.
///
/// A rejected login reaches [`handle`](Self::handle) too, but stops the consumer whatever the answer.
pub trait PollErrorStrategy: Send + 'static {
    /// Takes note of an error. It runs on a client's polling thread, so it must not block.
    fn handle(&mut self, error: &PollError);

    /// Called before each cycle after the first.
    fn reset(&mut self);

    /// Whether this cycle goes on. If not, its client is closed.
    fn can_continue(&self) -> bool;

    /// Whether a new cycle should follow this one. If not, the consumer stops.
    fn reconnect(&self) -> bool;

    /// Whether the current client is still thought to be usable.
    fn connected(&self) -> bool {
        self.can_continue()
    }

    /// How long to wait before the next poll when the cycle goes on.
    fn pause(&self) -> Duration {
        Duration::ZERO
    }
}

/// Replaces the client after any error but a rejected login.
#[derive(Clone, Debug)]
pub struct Reconnect {
    reconnect: bool,
    connected: bool,
}

impl Default for Reconnect {
    fn default() -> Self {
        Self { reconnect: false, connected: true }
    }
}

impl PollErrorStrategy for Reconnect {
    fn handle(&mut self, error: &PollError) {
        self.reconnect = error.kind != PollErrorKind::LoginRejected;
        self.connected = false;
    }

    fn reset(&mut self) {
        *self = Self::default();
    }

    fn can_continue(&self) -> bool {
        self.connected
    }

    fn reconnect(&self) -> bool {
        self.reconnect
    }
}

/// Drops the error and polls on at once, leaving recovery to librdkafka. No message is skipped.
/// Only a client that is beyond repair is replaced.
#[derive(Clone, Debug, Default)]
pub struct Discard(Reconnect);

impl PollErrorStrategy for Discard {
    fn handle(&mut self, error: &PollError) {
        if error.kind != PollErrorKind::Transient {
            self.0.handle(error);
        }
    }

    fn reset(&mut self) {
        self.0.reset();
    }

    fn can_continue(&self) -> bool {
        self.0.can_continue()
    }

    fn reconnect(&self) -> bool {
        self.0.reconnect()
    }
}

/// Keeps the client through lost connections, and replaces it after any other error but a rejected login. The default.
#[derive(Clone, Debug, Default)]
pub struct Recover(Reconnect);

impl PollErrorStrategy for Recover {
    fn handle(&mut self, error: &PollError) {
        if !error.is_disconnect {
            self.0.handle(error);
        }
    }

    fn reset(&mut self) {
        self.0.reset();
    }

    fn can_continue(&self) -> bool {
        self.0.can_continue()
    }

    fn reconnect(&self) -> bool {
        self.0.reconnect()
    }
}

/// Keeps the client like [`Discard`], but waits before it polls again.
#[derive(Clone, Debug)]
pub struct Retry {
    client: Discard,
    pause: Duration,
}

impl Retry {
    /// Waits `pause` after each error. Keep it short: errors queue up meanwhile, and rebalances wait.
    pub fn after(pause: Duration) -> Self {
        Self { client: Discard::default(), pause }
    }
}

impl Default for Retry {
    fn default() -> Self {
        Self::after(Duration::from_millis(100))
    }
}

impl PollErrorStrategy for Retry {
    fn handle(&mut self, error: &PollError) {
        self.client.handle(error);
    }

    fn reset(&mut self) {
        self.client.reset();
    }

    fn can_continue(&self) -> bool {
        self.client.can_continue()
    }

    fn reconnect(&self) -> bool {
        self.client.reconnect()
    }

    fn pause(&self) -> Duration {
        self.pause
    }
}

/// Stops the consumer at the first error.
#[derive(Clone, Debug, Default)]
pub struct Stop {
    stopped: bool,
}

impl PollErrorStrategy for Stop {
    fn handle(&mut self, _: &PollError) {
        self.stopped = true;
    }

    fn reset(&mut self) {
        self.stopped = false;
    }

    fn can_continue(&self) -> bool {
        !self.stopped
    }

    fn reconnect(&self) -> bool {
        false
    }
}

#[cfg(test)]
mod tests {
    use PollErrorKind::{Fatal, LoginRejected, Transient};

    use super::*;

    /// (reconnect, connected, can_continue) after `kinds`. Also checks that a reset undoes them.
    fn after(mut strategy: impl PollErrorStrategy, kinds: &[PollErrorKind]) -> (bool, bool, bool) {
        kinds.iter().for_each(|kind| strategy.handle(&PollError::new(*kind, "test")));
        let state = (strategy.reconnect(), strategy.connected(), strategy.can_continue());
        strategy.reset();
        assert!(strategy.can_continue() && !strategy.reconnect());
        state
    }

    #[test]
    fn reconnect_ends_the_cycle_and_a_rejected_login_ends_them_all() {
        assert_eq!(after(Reconnect::default(), &[]), (false, true, true));
        assert_eq!(after(Reconnect::default(), &[Transient]), (true, false, false));
        assert_eq!(after(Reconnect::default(), &[Transient, LoginRejected]), (false, false, false));
    }

    #[test]
    fn retry_and_discard_keep_a_client_that_can_recover() {
        for (kind, state) in
            [(Transient, (false, true, true)), (Fatal, (true, false, false)), (LoginRejected, (false, false, false))]
        {
            assert_eq!(after(Retry::default(), &[kind]), state);
            assert_eq!(after(Discard::default(), &[kind]), state);
        }
    }

    #[test]
    fn recover_keeps_the_client_through_a_disconnect_alone() {
        let mut strategy = Recover::default();
        strategy.handle(&PollError { is_disconnect: true, ..PollError::new(Transient, "1/1 brokers are down") });
        assert!(strategy.can_continue());
        assert_eq!(after(strategy, &[Transient]), (true, false, false));
    }

    #[test]
    fn stop_never_reconnects() {
        assert_eq!(after(Stop::default(), &[Transient]), (false, false, false));
    }
}
