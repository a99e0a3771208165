//! The Kafka consumer: runs cycles until it is shut down or must stop.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use super::cycle::{self, HALT, Running, SHUTDOWN_COMMIT};
use super::supervisor::Supervisor;
use super::worker::Workers;
use super::{Config, PollErrorStrategy, Recover};
use crate::policy::Backoff;
use crate::{Error, Handler};

/// For leaving the group, when the consumer is about to return.
const LEAVE: Duration = Duration::from_secs(2);
/// A cycle that lasted this long was no part of a crash loop.
const STEADY: Duration = Duration::from_secs(3);

/// Reads one or several topics as a member of a group, and calls a handler for each message, in [order](super::Order).
pub struct Consumer<H> {
    config: Config,
    handler: H,
    strategy: Box<dyn PollErrorStrategy>,
}

impl<H: Handler> Consumer<H> {
    /// A consumer with the [`Recover`] strategy. Nothing connects before [`run`](Self::run).
    pub fn new(config: Config, handler: H) -> Self {
        Self { config, handler, strategy: Box::new(Recover::default()) }
    }

    /// Replaces the poll-error strategy.
    #[must_use]
    pub fn on_poll_error(self, strategy: impl PollErrorStrategy) -> Self {
        Self { strategy: Box::new(strategy), ..self }
    }

    /// Consumes until `shutdown` completes, then lets calls in flight end, commits and leaves the group.
    /// That takes at most [`Calls::drain_timeout`](crate::Calls::drain_timeout) plus 7 s.
    ///
    /// Fails on an invalid setting, on a rejected login, on a dead letter that can never be stored, and when the
    /// strategy says to stop.
    pub async fn run(self, shutdown: impl Future<Output = ()>) -> Result<(), Error> {
        self.config.validate()?;
        // Also ends the threads and workers if this future is dropped.
        let abort = CancellationToken::new();
        let _abort = abort.clone().drop_guard();
        let config = Arc::new(self.config);
        let supervisor = Arc::new(Supervisor::new(self.strategy));
        let workers = Arc::new(Workers::new(Arc::clone(&config), self.handler, Arc::clone(&supervisor), abort));
        let signal = async {
            shutdown.await;
            workers.halt.stop.cancel();
            std::future::pending().await
        };
        tokio::select! {
            result = run_cycles(&config, &supervisor, &workers) => workers.halt.result().and(result),
            never = signal => never,
        }
    }
}

async fn run_cycles<H: Handler>(
    config: &Arc<Config>,
    supervisor: &Arc<Supervisor>,
    workers: &Arc<Workers<H>>,
) -> Result<(), Error> {
    let shutdown = &workers.halt.stop;
    let mut short_cycles = 0u32;
    for cycle in 1u64.. {
        let opened = Instant::now();
        let running = cycle::open(config, workers.clone(), Arc::clone(supervisor), shutdown.clone())?;
        info!(cycle, "client opened");
        if wait_for_close(running, config, supervisor, shutdown).await? {
            info!(cycle, "client closed");
        } else {
            warn!(cycle, "the client is slow to close, leaving it to finish in the background");
        }
        supervisor.next_cycle()?;
        short_cycles = if opened.elapsed() < STEADY { short_cycles.saturating_add(1) } else { 0 };
        if short_cycles > 1 {
            shutdown.run_until_cancelled(Backoff::RECOVERY.wait(short_cycles - 1)).await;
        }
        if shutdown.is_cancelled() {
            break;
        }
        if supervisor.rejected.is_cancelled() {
            return supervisor.next_cycle();
        }
    }
    Ok(())
}

/// Waits for the cycle to end. Says whether its client closed within the deadline for that kind of ending.
async fn wait_for_close(
    running: Running,
    config: &Config,
    supervisor: &Supervisor,
    shutdown: &CancellationToken,
) -> Result<bool, Error> {
    let after = async |event: &CancellationToken, limit| {
        event.cancelled().await;
        sleep(limit).await;
        Ok(false)
    };
    let reconnect_limit =
        config.handover_timeout + config.session_timeout + cycle::join_limit(config) + config.connection.io_timeout * 2;
    tokio::select! {
        closed = running.closed => closed.map(|()| true).map_err(|_| Error::Client("its thread panicked".into())),
        late = after(shutdown, config.calls.drain_timeout + SHUTDOWN_COMMIT + LEAVE) => late,
        late = after(&supervisor.rejected, HALT + LEAVE) => late,
        late = after(&running.failed, reconnect_limit) => late,
    }
}
