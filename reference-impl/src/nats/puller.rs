//! Keeps pull requests open for as many messages as there is room for.
//!
//! async-nats has its own message stream, but that buffers where no in-progress ack can reach.

use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::consumer::pull::BatchConfig;
use async_nats::{StatusCode, Subscriber};
use futures::StreamExt;
use tokio::time::sleep;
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

    /// Pulls until `stop`. Open pulls are seen to their end, as dropping them would waste deliveries.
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
        let durable = created.map_err(|error| Trouble::Durable(error.to_string()))?;
        rescue.prepare(1 + durable.cached_info().cluster.as_ref().map_or(0, |cluster| cluster.replicas.len())).await;
        info!(stream = config.stream, durable = config.durable, "pulling");
        let deliveries = Arc::clone(&self.deliveries);
        // What open pulls may still bring, and how much of that was asked for before the latest one.
        let (mut wanted, mut earlier) = (0, 0);
        loop {
            let stopping = stop.is_cancelled();
            if stopping && wanted == 0 {
                return Ok(());
            } else if !stopping && let Some(request) = self.next_request(wanted) {
                (wanted, earlier) = (wanted + request.batch, wanted);
                self.send(request).await?;
            }
            let patience = EXPIRY + if wanted > earlier { deliveries.config.io_timeout } else { Duration::ZERO };
            tokio::select! {
                biased;
                // Also with no pull open, since one from before a reconnect may still deliver.
                Some(message) = self.inbox.next() => if message.status.is_none() {
                    (wanted, self.failures) = (wanted.saturating_sub(1), 0);
                    deliveries.accept(message);
                } else if wanted > 0 && self.ends_latest_pull(message)? {
                    (wanted, self.failures) = (0, 0);
                },
                () = deliveries.room.notified() => {}
                () = stop.cancelled(), if !stopping => {}
                () = sleep(patience), if wanted > 0 => {
                    if wanted > earlier {
                        return Err(Trouble::Silence);
                    }
                    // The latest pull was filled, and an earlier one ended short.
                    wanted = 0;
                }
            }
        }
    }

    /// Sizes a pull, if one is worth its round trip. It overlaps the end of the last, so that the server never idles.
    fn next_request(&self, wanted: usize) -> Option<BatchConfig> {
        let Deliveries { config, holdings, link, .. } = &*self.deliveries;
        if wanted > config.prefetch / 2 {
            return None;
        }
        let holdings = lock(holdings);
        let (count, bytes) = holdings.load();
        // Waiting for the acks' confirmation would add a round trip to each pull.
        let taken = wanted + count - holdings.unconfirmed().min(config.prefetch);
        let batch = (config.calls.concurrency + config.prefetch).saturating_sub(taken);
        (batch >= (config.prefetch / 2).max(1) && bytes <= config.prefetch_bytes / 2).then(|| {
            // A pull too small for the next message would never be served.
            let max_bytes = ((config.prefetch_bytes - bytes) / 2).max(link.client.max_payload() + ENVELOPE_BYTES);
            BatchConfig { batch, max_bytes, expires: Some(EXPIRY), ..BatchConfig::default() }
        })
    }

    async fn send(&mut self, request: BatchConfig) -> Result<(), Trouble> {
        self.pulls += 1;
        let Deliveries { config, link, .. } = &*self.deliveries;
        let subject = format!("$JS.API.CONSUMER.MSG.NEXT.{}.{}", config.stream, config.durable);
        let body = serde_json::to_vec(&request).map_err(|error| Trouble::Refused(error.to_string()))?;
        let sent = link.client.publish_with_reply(subject, self.latest_reply(), body.into()).await;
        sent.map_err(|error| Trouble::Refused(error.to_string()))
    }

    fn latest_reply(&self) -> String {
        format!("{}.{}", self.prefix, self.pulls)
    }

    fn ends_latest_pull(&self, status: async_nats::Message) -> Result<bool, Trouble> {
        let (code, description) = (status.status.unwrap_or(StatusCode::OK), status.description.unwrap_or_default());
        let filled = ["Message Size Exceeds MaxBytes", "Batch Completed"].contains(&description.as_str());
        match status.subject.as_str() == self.latest_reply() {
            true if !filled && code != StatusCode::TIMEOUT => Err(Trouble::Refused(format!("{code} {description}"))),
            is_latest => Ok(is_latest),
        }
    }
}
