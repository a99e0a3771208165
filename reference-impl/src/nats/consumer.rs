//! The NATS consumer: runs its parts until it is shut down or cannot go on.

use std::sync::Arc;

use async_nats::ConnectOptions;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::warn;

use super::Config;
use super::delivery::Deliveries;
use super::link::Link;
use super::puller::Puller;
use crate::{Error, Handler};

/// Reads one stream through a durable pull consumer, and calls a handler for each message.
pub struct Consumer<H> {
    config: Config,
    handler: H,
    options: ConnectOptions,
}

impl<H: Handler> Consumer<H> {
    /// A consumer. Nothing connects before [`run`](Self::run).
    pub fn new(config: Config, handler: H) -> Self {
        Self { config, handler, options: ConnectOptions::new() }
    }

    /// Starts from these options, for other kinds of login.
    /// Their timeouts, reconnect settings and event callback are replaced.
    #[must_use]
    pub fn connect_options(self, options: ConnectOptions) -> Self {
        Self { options, ..self }
    }

    /// Consumes until `shutdown` completes, then finishes the messages it holds, for at most
    /// [`Calls::drain_timeout`](crate::Calls::drain_timeout).
    ///
    /// Fails on an invalid setting, a rejected login, a durable that cannot be used, and a dead letter that can never
    /// be stored. Everything else is tried again.
    pub async fn run(self, shutdown: impl Future<Output = ()>) -> Result<(), Error> {
        self.config.validate()?;
        // Also ends the calls and the reconnecting if this future is dropped.
        let abort = CancellationToken::new();
        let _abort = abort.clone().drop_guard();
        let link = Link::open(&self.config, self.options, &abort).await?;
        let deliveries = Arc::new(Deliveries::new(self.config, link, self.handler, abort));
        let puller = Puller::new(Arc::clone(&deliveries)).await?;

        let stop = &deliveries.halt.stop;
        let consume = async {
            tokio::join!(puller.run(), deliveries.rescue_stranded());
            deliveries.tasks.close();
            deliveries.tasks.wait().await;
            // A nak may still be queued.
            if deliveries.link.is_up() {
                timeout(deliveries.config.io_timeout, deliveries.link.client.flush()).await.ok();
            }
        };
        let deadline = async {
            stop.run_until_cancelled(shutdown).await;
            stop.cancel();
            sleep(deliveries.config.calls.drain_timeout).await;
            warn!("the drain timed out, leaving the remaining messages to be redelivered");
        };
        tokio::select! {
            reason = deliveries.link.rejection.reason() => Err(Error::LoginRejected(reason)),
            () = consume => deliveries.halt.result(),
            () = deadline => deliveries.halt.result(),
            () = deliveries.keep_alive() => Ok(()),
        }
    }
}
