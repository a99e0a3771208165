//! Keeps pull requests open for as many messages as there is room for.
//!
//! async-nats has its own message stream, but that buffers where no in-progress ack can reach.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_nats::jetstream::consumer::pull::BatchConfig;
use async_nats::{StatusCode, Subscriber};
use futures::{FutureExt, StreamExt};
use tokio::task::unconstrained;
use tokio::time::sleep;
use tracing::{info, warn};

use super::api::ApiError;
use super::delivery::Deliveries;
use super::durable::{BindError, Binder};
use crate::policy::Backoff;
use crate::sync::lock;
use crate::{Error, Handler};

/// Short, so that every second proves the link in both directions, and a dead connection's pull soon stops
/// using up deliveries.
const EXPIRY: Duration = Duration::from_secs(1);
/// The server counts subjects toward a pull's bytes as well.
const ENVELOPE_BYTES: usize = 16 << 10;
const ARRIVALS_AT_ONCE: usize = 64;
/// The prefetch is asked for in this many parts. With fewer, a distant server idles for much of each round trip.
const OPEN_PULLS: usize = 4;

#[derive(Debug, thiserror::Error)]
enum Trouble {
    #[error(transparent)]
    Bind(#[from] BindError),
    #[error("the pull was refused: {0}")]
    Refused(String),
    #[error("the pull got no answer")]
    Silence,
    #[error("the connection was lost")]
    Disconnected,
}

pub(super) struct Puller<H> {
    deliveries: Arc<Deliveries<H>>,
    /// The streams that share the connection.
    others: Vec<Arc<Deliveries<H>>>,
    /// Each pull is answered at `prefix.number`, which tells its status from that of an earlier one.
    prefix: String,
    inbox: Subscriber,
    pulls: u64,
    failures: u32,
    /// The sequence of the last delivery.
    latest: u64,
    /// A connection was lost, and no search has yet shown whether a message was the cause.
    must_salvage: bool,
}

impl<H: Handler> Puller<H> {
    pub(super) async fn new(deliveries: &Arc<Deliveries<H>>, all: &[Arc<Deliveries<H>>]) -> Result<Self, Error> {
        let others = all.iter().filter(|other| !Arc::ptr_eq(other, deliveries)).cloned().collect();
        let client = &deliveries.link.client;
        let prefix = client.new_inbox();
        let inbox = client.subscribe(format!("{prefix}.*")).await.map_err(|error| Error::Client(error.to_string()))?;
        Ok(Self {
            deliveries: Arc::clone(deliveries),
            others,
            prefix,
            inbox,
            pulls: 0,
            failures: 0,
            latest: 0,
            must_salvage: false,
        })
    }

    /// Pulls until the consumer stops. Open pulls are seen to their end, as dropping them would waste deliveries.
    pub(super) async fn run(mut self) {
        let deliveries = Arc::clone(&self.deliveries);
        let stop = &deliveries.halt.stop;
        while let Some(mut session) = stop.run_until_cancelled(deliveries.link.session()).await {
            let trouble = tokio::select! {
                biased;
                () = session.ended() => Trouble::Disconnected,
                result = self.pull() => match result {
                    Ok(()) => return,
                    Err(Trouble::Bind(BindError::ForGood(error))) => return deliveries.halt.fail(error),
                    Err(trouble) => trouble,
                },
            };
            warn!(stream = deliveries.config.stream, %trouble, "pulling interrupted");
            if matches!(trouble, Trouble::Disconnected) {
                self.must_salvage = true;
                continue;
            }
            if matches!(trouble, Trouble::Silence | Trouble::Bind(BindError::ForNow(ApiError::Unanswered { .. }))) {
                if self.others_are_answered() {
                    self.subscribe_again().await;
                } else {
                    deliveries.link.replace(session).await;
                }
            }
            self.failures = self.failures.saturating_add(1);
            Backoff::RECOVERY.wait(self.failures).await;
        }
    }

    /// The connection is sound then, and replacing it would cost the other streams the deliveries under way.
    fn others_are_answered(&self) -> bool {
        let lately = self.deliveries.config.io_timeout.max(EXPIRY * 2);
        self.others.iter().any(|other| lock(&other.answered).is_some_and(|at| at.elapsed() < lately))
    }

    /// Renews a subscription that was denied, as a new connection would.
    async fn subscribe_again(&mut self) {
        match self.deliveries.link.client.subscribe(format!("{}.*", self.prefix)).await {
            Ok(inbox) => {
                self.accept_arrived();
                self.inbox = inbox;
            }
            Err(error) => warn!(%error, "cannot subscribe again"),
        }
    }

    fn accept_arrived(&mut self) {
        while let Some(Some(message)) = unconstrained(self.inbox.next()).now_or_never() {
            if message.reply.is_some() {
                self.latest = self.deliveries.accept(message).unwrap_or(self.latest);
            }
        }
    }

    fn note_answer(&mut self) {
        self.failures = 0;
        if !self.others.is_empty() {
            *lock(&self.deliveries.answered) = Some(Instant::now());
        }
    }

    /// On every connection, since a restarted server may have lost the durable.
    async fn bind(&mut self) -> Result<(), BindError> {
        let deliveries = Arc::clone(&self.deliveries);
        let Deliveries { config, link, ledger, terms, .. } = &*deliveries;
        let earlier = terms.borrow().clone();
        let (durable, now) = Binder { config, link, ledger }.bind(&earlier).await?;
        terms.send_replace(now);
        if self.must_salvage {
            // Those that arrived before the connection was lost.
            self.accept_arrived();
            if let Err(error) = self.deliveries.salvage(&durable.info, self.latest).await {
                warn!(%error, "cannot look for messages that the client cannot receive");
            }
            self.must_salvage = false;
        }
        info!(stream = config.stream, durable = config.durable, "pulling");
        Ok(())
    }

    async fn pull(&mut self) -> Result<(), Trouble> {
        let deliveries = Arc::clone(&self.deliveries);
        let stop = &deliveries.halt.stop;
        stop.run_until_cancelled(self.bind()).await.transpose()?;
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
            let (mut arrivals, mut refusal) = (self.inbox.by_ref().ready_chunks(ARRIVALS_AT_ONCE), Ok(()));
            tokio::select! {
                biased;
                // Also with no pull open, since one from before a reconnect may still deliver.
                Some(arrived) = arrivals.next() => for message in arrived {
                    // A stored message can have a status too, but only a delivery has a reply subject.
                    if message.reply.is_some() {
                        wanted = wanted.saturating_sub(1);
                        self.note_answer();
                        self.latest = deliveries.accept(message).unwrap_or(self.latest);
                    } else if wanted > 0 {
                        match self.ends_latest_pull(message) {
                            Ok(false) => {}
                            Ok(true) => {
                                wanted = 0;
                                self.note_answer();
                            }
                            // The deliveries behind it must not be dropped.
                            Err(trouble) => refusal = Err(trouble),
                        }
                    }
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
            refusal?;
        }
    }

    /// Sizes a pull, if one is worth its round trip. It overlaps the end of the last, so that the server never idles.
    fn next_request(&self, wanted: usize) -> Option<BatchConfig> {
        let Deliveries { config, holdings, link, terms, .. } = &*self.deliveries;
        let terms = terms.borrow();
        let max_batch = terms.max_batch.unwrap_or(usize::MAX);
        let worthwhile = (config.prefetch / OPEN_PULLS).min(max_batch);
        if wanted > worthwhile * (OPEN_PULLS - 1) {
            return None;
        }
        let holdings = lock(holdings);
        let (count, bytes) = holdings.load();
        // Waiting for the acks' confirmation would add a round trip to each pull.
        let taken = wanted + count - holdings.unconfirmed().min(config.prefetch);
        let batch = (config.calls.concurrency + config.prefetch).saturating_sub(taken).min(max_batch);
        (batch >= worthwhile.max(1) && bytes <= config.prefetch_bytes / 2).then(|| {
            // A pull too small for the next message would never be served.
            let largest = link.client.max_payload() + ENVELOPE_BYTES;
            let room = ((config.prefetch_bytes - bytes) / OPEN_PULLS).max(largest);
            let (batch, max_bytes) = match terms.max_bytes {
                // The durable's cap binds only a pull that names a size.
                Some(cap) if cap < largest => (batch.min(room / largest), 0),
                cap => (batch, room.min(cap.unwrap_or(room))),
            };
            let expires = Some(EXPIRY.min(terms.max_expiry.unwrap_or(EXPIRY)));
            BatchConfig { batch, max_bytes, expires, ..BatchConfig::default() }
        })
    }

    async fn send(&mut self, request: BatchConfig) -> Result<(), Trouble> {
        self.pulls += 1;
        let Deliveries { config, link, .. } = &*self.deliveries;
        let subject = link.subject_of(&format!("CONSUMER.MSG.NEXT.{}.{}", config.stream, config.durable));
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
