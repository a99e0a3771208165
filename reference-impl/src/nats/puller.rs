//! Keeps one pull request open for as many messages as there is room for.
//!
//! async-nats has its own message stream, but that buffers where no in-progress ack can reach.

use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::consumer::pull::BatchConfig;
use async_nats::{StatusCode, Subscriber};
use futures::StreamExt;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use super::delivery::Deliveries;
use super::rescue::Rescue;
use crate::policy::Backoff;
use crate::sync::lock;
use crate::{Error, Handler};

/// Short, so that every second proves the link in both directions, and a dead connection's pull soon stops
/// using up deliveries.
const EXPIRY: Duration = Duration::from_secs(1);
/// The server counts subjects toward a pull's bytes as well.
const ENVELOPE_BYTES: usize = 16 << 10;

#[derive(Debug, thiserror::Error)]
enum Trouble {
    #[error("cannot create the durable, check the stream and the permissions: {0}")]
    Durable(String),
    #[error("the pull was refused: {0}")]
    Refused(String),
    #[error("the pull got no answer")]
    Silence,
    #[error("the connection was lost")]
    Disconnected,
}

pub(super) struct Puller<H> {
    deliveries: Arc<Deliveries<H>>,
    /// Each pull is answered at `prefix.number`, which tells its status from that of an earlier one.
    prefix: String,
    inbox: Subscriber,
    pulls: u64,
    failures: u32,
}

impl<H: Handler> Puller<H> {
    pub(super) async fn new(deliveries: Arc<Deliveries<H>>) -> Result<Self, Error> {
        let client = &deliveries.link.client;
        let prefix = client.new_inbox();
        let inbox = client.subscribe(format!("{prefix}.*")).await.map_err(|error| Error::Client(error.to_string()))?;
        Ok(Self { deliveries, prefix, inbox, pulls: 0, failures: 0 })
    }

    /// Pulls until `stop`. The open pull is seen to its end, as dropping it would waste deliveries.
    pub(super) async fn run(mut self, rescue: &Rescue<H>, stop: &CancellationToken) {
        let deliveries = Arc::clone(&self.deliveries);
        while let Some(mut session) = stop.run_until_cancelled(deliveries.link.session()).await {
            let trouble = tokio::select! {
                result = self.pull_until(rescue, stop) => match result {
                    Ok(()) => return,
                    Err(trouble) => trouble,
                },
                () = session.ended() => Trouble::Disconnected,
            };
            warn!(%trouble, "pulling interrupted");
            if matches!(trouble, Trouble::Silence | Trouble::Durable(_)) {
                deliveries.link.replace(session).await;
            }
            if !matches!(trouble, Trouble::Disconnected) {
                self.failures = self.failures.saturating_add(1);
                Backoff::RECOVERY.wait(self.failures).await;
            }
        }
    }

    async fn pull_until(&mut self, rescue: &Rescue<H>, stop: &CancellationToken) -> Result<(), Trouble> {
        let Deliveries { config, link, .. } = &*self.deliveries;
        // On every connection, since a restarted server may have lost it.
        let created = link.jetstream.create_consumer_on_stream(config.durable_config(), &config.stream).await;
        created.map_err(|error| Trouble::Durable(error.to_string()))?;
        rescue.prepare().await;
        info!(stream = config.stream, durable = config.durable, "pulling");
        while let Some(request) = stop.run_until_cancelled(self.room()).await {
            self.pull(request).await?;
            self.failures = 0;
        }
        Ok(())
    }

    /// Waits until a pull is worth its round trip, and sizes it.
    async fn room(&mut self) -> BatchConfig {
        let deliveries = Arc::clone(&self.deliveries);
        let config = &deliveries.config;
        loop {
            let (count, bytes) = lock(&deliveries.holdings).load();
            // Waiting for the acks' confirmation would add a round trip to each pull.
            let unconfirmed = lock(&deliveries.holdings).unconfirmed().min(config.prefetch);
            let batch = (config.calls.concurrency + config.prefetch).saturating_sub(count.saturating_sub(unconfirmed));
            if batch >= (config.prefetch / 2).max(1) && bytes <= config.prefetch_bytes / 2 {
                // A pull too small for the next message would never be served.
                let largest = deliveries.link.client.max_payload() + ENVELOPE_BYTES;
                let max_bytes = (config.prefetch_bytes - bytes).max(largest);
                return BatchConfig { batch, max_bytes, expires: Some(EXPIRY), ..BatchConfig::default() };
            }
            tokio::select! {
                () = deliveries.room.notified() => {}
                // A pull from before a reconnect may still deliver.
                Some(late) = self.inbox.next() => if late.status.is_none() {
                    deliveries.accept(late);
                },
            }
        }
    }

    /// Sends one pull and takes its messages until it is filled or expires.
    async fn pull(&mut self, request: BatchConfig) -> Result<(), Trouble> {
        let Deliveries { config, link, .. } = &*self.deliveries;
        self.pulls += 1;
        let reply = format!("{}.{}", self.prefix, self.pulls);
        let subject = format!("$JS.API.CONSUMER.MSG.NEXT.{}.{}", config.stream, config.durable);
        let body = serde_json::to_vec(&request).map_err(|error| Trouble::Refused(error.to_string()))?;
        let sent = link.client.publish_with_reply(subject, reply.clone(), body.into()).await;
        sent.map_err(|error| Trouble::Refused(error.to_string()))?;
        let mut wanted = request.batch;
        while wanted > 0 {
            let answer = timeout(EXPIRY + config.io_timeout, self.inbox.next()).await;
            let message = answer.ok().flatten().ok_or(Trouble::Silence)?;
            let Some(status) = message.status else {
                wanted -= 1;
                self.deliveries.accept(message);
                continue;
            };
            if message.subject.as_str() == reply {
                let description = message.description.unwrap_or_default();
                let filled = ["Message Size Exceeds MaxBytes", "Batch Completed"].contains(&description.as_str());
                let ended = filled || status == StatusCode::TIMEOUT;
                return if ended { Ok(()) } else { Err(Trouble::Refused(format!("{status} {description}"))) };
            }
        }
        Ok(())
    }
}
