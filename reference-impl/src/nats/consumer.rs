//! The NATS consumer: runs its parts until it is shut down or cannot go on.

use std::sync::Arc;

use async_nats::ConnectOptions;
use futures::future::join_all;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::warn;

use super::Config;
use super::delivery::Deliveries;
use super::link::Link;
use super::puller::Puller;
use crate::halt::Halt;
use crate::handler::Caller;
use crate::{Error, Handler};

/// Reads one or several streams through durable pull consumers, and calls a handler for each message.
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

    /// Starts from these options, such as for a login with a bare nkey.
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
        let (config, configs) = (&self.config, self.config.for_each_stream()?);
        // Also ends the calls and the reconnecting if this future is dropped.
        let abort = CancellationToken::new();
        let _abort = abort.clone().drop_guard();
        let link = Link::open(config, self.options, &abort).await?;
        let (caller, halt) = (Caller::new(self.handler, config.calls), Arc::new(Halt::new(abort.child_token())));
        let has_company = configs.len() > 1;
        let open = |config| {
            let caller = caller.for_source(has_company);
            Arc::new(Deliveries::new(config, link.clone(), caller, Arc::clone(&halt), abort.clone()))
        };
        let streams: Vec<_> = configs.into_iter().map(open).collect();
        let mut readers = Vec::new();
        for deliveries in &streams {
            readers.push(read(deliveries, Puller::new(deliveries, &streams).await?));
        }

        let consume = async {
            join_all(readers).await;
            // A nak may still be queued.
            if link.is_up() {
                timeout(config.io_timeout, link.client.flush()).await.ok();
            }
        };
        let deadline = async {
            halt.stop.run_until_cancelled(shutdown).await;
            halt.stop.cancel();
            sleep(config.calls.drain_timeout).await;
            warn!("the drain timed out, leaving the remaining messages to be redelivered");
        };
        tokio::select! {
            reason = link.rejection.reason() => Err(Error::LoginRejected(reason)),
            () = consume => halt.result(),
            () = deadline => halt.result(),
        }
    }
}

/// Reads one stream until the consumer stops and the messages in hand are finished.
async fn read<H: Handler>(deliveries: &Deliveries<H>, puller: Puller<H>) {
    let work = async {
        tokio::join!(puller.run(), deliveries.rescue_stranded());
        deliveries.tasks.close();
        deliveries.tasks.wait().await;
    };
    tokio::select! {
        () = work => {}
        () = deliveries.keep_alive() => {}
    }
}
