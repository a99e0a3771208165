//! Dead-letters stranded messages: those whose last delivery was lost, say to a crash.
//!
//! The server announces each one once, to whoever listens at that moment. A small stream, the ledger, records
//! the announcements so that they outlast a time when no instance runs.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use async_nats::Subscriber;
use async_nats::jetstream::stream::{self, RawMessageErrorKind};
use futures::StreamExt;
use serde::Deserialize;
use tokio::sync::Notify;
use tokio::time::{MissedTickBehavior, interval};
use tracing::warn;

use super::dead_letters;
use super::delivery::Deliveries;
use super::holdings::MessageId;
use crate::sync::lock;
use crate::{Error, Handler};

const SWEEP_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
struct Advisory {
    stream_seq: u64,
}

pub(super) struct Rescue<H> {
    deliveries: Arc<Deliveries<H>>,
    subject: String,
    ledger: String,
    has_ledger: AtomicBool,
    /// Brings the next sweep forward, since advisories were missed while not connected.
    prepared: Notify,
}

impl<H: Handler> Rescue<H> {
    pub(super) fn new(deliveries: Arc<Deliveries<H>>) -> Self {
        let (stream, durable) = (&deliveries.config.stream, &deliveries.config.durable);
        let subject = format!("$JS.EVENT.ADVISORY.CONSUMER.MAX_DELIVERIES.{stream}.{durable}");
        let ledger = format!("STRANDED~{stream}~{durable}");
        Self { deliveries, subject, ledger, has_ledger: false.into(), prepared: Notify::new() }
    }

    /// Must come before the first pull, which is what makes older servers announce.
    pub(super) async fn subscribe(&self) -> Result<Subscriber, Error> {
        let subscribed = self.deliveries.link.client.subscribe(self.subject.clone()).await;
        subscribed.map_err(|error| Error::Client(error.to_string()))
    }

    /// Creates the ledger if it is needed and missing. Without the right to, live advisories still work.
    ///
    /// With as many `replicas` as the durable, it outlasts the server whose death strands a message.
    pub(super) async fn prepare(&self, replicas: usize) {
        if self.deliveries.config.dead_letter_subject.is_none() {
            return;
        }
        let (name, subjects) = (self.ledger.clone(), vec![self.subject.clone()]);
        let ledger = stream::Config { name, subjects, num_replicas: replicas, ..Default::default() };
        match self.deliveries.link.jetstream.get_or_create_stream(ledger).await {
            Ok(_) => {
                self.has_ledger.store(true, SeqCst);
                self.prepared.notify_one();
            }
            Err(error) => warn!(
                stream = self.ledger, %error,
                "cannot create the stream, so messages stranded while no instance runs will not be rescued"
            ),
        }
    }

    /// Runs for as long as the consumer does.
    pub(super) async fn run(&self, mut advisories: Subscriber) {
        // Stranded sequences, each with the ledger entries that name it.
        let mut waiting = BTreeMap::<u64, Vec<u64>>::new();
        let mut next_entry = 1;
        let mut sweeps = interval(SWEEP_INTERVAL);
        sweeps.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                Some(advisory) = advisories.next() => {
                    let Some(sequence) = sequence_in(&advisory.payload) else { continue };
                    warn!(sequence, "the server gave up on a message");
                    if self.deliveries.config.dead_letter_subject.is_some() {
                        waiting.entry(sequence).or_default();
                    }
                }
                () = self.prepared.notified() => sweeps.reset_immediately(),
                _ = sweeps.tick() => {
                    if let Err(error) = self.read_ledger(&mut next_entry, &mut waiting).await {
                        warn!(%error, "cannot read the ledger of stranded messages, trying again");
                    }
                }
            }
            for (sequence, entries) in std::mem::take(&mut waiting) {
                let rescued = self.rescue(sequence, &entries).await;
                if !rescued.inspect_err(|error| warn!(sequence, %error, "rescue failed, trying again")).unwrap_or(false)
                {
                    waiting.insert(sequence, entries);
                }
            }
        }
    }

    async fn stream(&self, name: &str) -> Result<stream::Stream<()>, async_nats::Error> {
        self.deliveries.link.session().await;
        Ok(self.deliveries.link.jetstream.get_stream_no_info(name).await?)
    }

    async fn read_ledger(
        &self,
        next: &mut u64,
        waiting: &mut BTreeMap<u64, Vec<u64>>,
    ) -> Result<(), async_nats::Error> {
        if !self.has_ledger.load(SeqCst) {
            return Ok(());
        }
        // With nothing in hand, start over: the ledger may have been created anew.
        if waiting.is_empty() {
            *next = 1;
        }
        let ledger = self.stream(&self.ledger).await?;
        loop {
            let entry = match ledger.get_first_raw_message_by_subject(&self.subject, *next).await {
                Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => return Ok(()),
                entry => entry?,
            };
            *next = entry.sequence + 1;
            if let Some(sequence) = sequence_in(&entry.payload) {
                waiting.entry(sequence).or_default().push(entry.sequence);
            }
        }
    }

    /// Dead-letters the message unless it is resolved or gone, then strikes it from the ledger.
    /// Returns false while this instance still holds it: that call may yet succeed.
    async fn rescue(&self, sequence: u64, entries: &[u64]) -> Result<bool, async_nats::Error> {
        let Deliveries { config, link, holdings, .. } = &*self.deliveries;
        match self.stream(&config.stream).await?.get_raw_message(sequence).await {
            Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => {}
            stored => {
                let stored = stored?;
                let id = MessageId { sequence, published_nanos: stored.time.unix_timestamp_nanos() };
                if lock(holdings).receipt(id).is_some() {
                    return Ok(false);
                }
                if !lock(holdings).is_resolved(id) {
                    let (stream, headers) = (config.stream.as_str().into(), Some(&stored.headers));
                    let message = dead_letters::message(stream, sequence, &stored.subject, headers, stored.payload);
                    let reason = "stranded: its last delivery was never answered";
                    dead_letters::store(link, config, id, &message, config.policy.max_deliver, reason).await;
                    lock(holdings).resolve(id);
                }
            }
        }
        for entry in entries {
            // Another instance may have been first. An entry that is left behind is read again later.
            self.stream(&self.ledger).await?.delete_message(*entry).await.ok();
        }
        Ok(true)
    }
}

fn sequence_in(advisory: &[u8]) -> Option<u64> {
    serde_json::from_slice::<Advisory>(advisory).ok().map(|advisory| advisory.stream_seq)
}
