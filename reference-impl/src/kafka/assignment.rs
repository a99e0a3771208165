//! The partitions one client owns: feeds their workers, pauses and rewinds them, and hands them over.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread::sleep,
    time::{Duration, Instant},
};

use rdkafka::{
    ClientContext, Offset,
    consumer::{BaseConsumer, Consumer as _, ConsumerContext, Rebalance},
    error::KafkaError,
    message::{BorrowedMessage, Message as _},
};
use tokio::sync::mpsc::UnboundedSender;
use tracing::{info, warn};

use super::{
    Config, PollError,
    batch::Batch,
    lease::Lease,
    ownership::Ownership,
    partition::{self, ByPartition, Partition},
    poll_error::{is_failed_dial, is_unavailable_topic, overlooks_an_address},
    worker::Spawn,
};
use crate::sync::lock;

pub(super) type Client = BaseConsumer<Assignment>;

/// A pause throws away what librdkafka has prefetched, so a fast worker gets this long to catch up instead.
const CATCH_UP: Duration = Duration::from_millis(25);

pub(super) struct Assignment {
    pub(super) config: Arc<Config>,
    workers: Arc<dyn Spawn>,
    lease: Arc<Lease>,
    lanes: Mutex<ByPartition<Lane>>,
    joined: AtomicBool,
    /// Until the first assignment, and from each revocation to the next.
    joining: AtomicBool,
    closing: AtomicBool,
    /// Only the error callback gets an error's text; the poll that ran it gets the bare code.
    last_reason: Mutex<String>,
}

struct Lane {
    ownership: Arc<Ownership>,
    worker: UnboundedSender<Batch>,
    batch: Batch,
    paused: bool,
    rewind_at: Option<Instant>,
    /// No offset below this one is to be expected.
    fetched_to: i64,
}

impl Assignment {
    pub(super) fn new(config: Arc<Config>, workers: Arc<dyn Spawn>) -> Self {
        Self {
            lease: Arc::new(Lease::new(config.session_timeout, config.heartbeat_interval, Instant::now())),
            config,
            workers,
            lanes: Mutex::default(),
            joined: false.into(),
            joining: true.into(),
            closing: false.into(),
            last_reason: Mutex::default(),
        }
    }

    pub(super) fn ownerships(&self) -> Vec<Arc<Ownership>> {
        lock(&self.lanes).values().map(|lane| Arc::clone(&lane.ownership)).collect()
    }

    pub(super) fn has_joined(&self) -> bool {
        self.joined.load(SeqCst)
    }

    pub(super) fn is_joining(&self) -> bool {
        self.joining.load(SeqCst)
    }

    /// `None` if no strategy need hear of it.
    pub(super) fn explain(&self, error: &KafkaError) -> Option<PollError> {
        let reason = std::mem::take(&mut *lock(&self.last_reason));
        let settings = self.config.client_config();
        let servers = settings.get("bootstrap.servers").unwrap_or_default();
        // Later on the client counts the cluster's brokers, which may be fewer than the addresses.
        if is_failed_dial(error, &reason) || !self.has_joined() && overlooks_an_address(error, &reason, servers) {
            warn!(reason, "a broker is out of reach");
            return None;
        }
        // A new client would meet it again, and each would interrupt the other topics.
        if self.config.reads_several() && is_unavailable_topic(error, &reason) {
            warn!(reason, "a topic cannot be read, going on with the others");
            return None;
        }
        Some(PollError::classify(error, &reason))
    }

    /// Starts no more calls, on these partitions or on any assigned later.
    pub(super) fn stop(&self) {
        self.closing.store(true, SeqCst);
        self.ownerships().iter().for_each(|ownership| ownership.stopping.cancel());
    }

    /// Gives up every partition without waiting.
    pub(super) fn release(&self) {
        std::mem::take(&mut *lock(&self.lanes)).values().for_each(|lane| lane.ownership.released.cancel());
    }

    /// Adds a fetched message to its partition's batch.
    pub(super) fn dispatch(&self, client: &Client, fetched: &BorrowedMessage<'_>) {
        let mut lanes = lock(&self.lanes);
        let owned = lanes.len();
        let Some(lane) = lanes.get_mut(fetched.topic(), fetched.partition()) else {
            // The client is closing, or this is the dead-letter topic.
            self.pause(client, &Partition::new(fetched.topic(), fetched.partition()));
            return;
        };
        if fetched.offset() < lane.fetched_to {
            // The topic was made again, or lost its end. What was resolved says nothing of the offsets that come now.
            warn!(partition = ?lane.ownership.partition, offset = fetched.offset(), "the log has gone back");
            lane.ownership.released.cancel();
            *lane = Lane { paused: lane.paused, ..self.open_lane(&lane.ownership.partition) };
        }
        lane.fetched_to = fetched.offset() + 1;
        lane.batch.push(fetched);
        if lane.batch.is_full() {
            self.send(client, lane, owned);
        }
    }

    /// Sends off the batches that are not full.
    pub(super) fn flush(&self, client: &Client) {
        let mut lanes = lock(&self.lanes);
        let owned = lanes.len();
        lanes.values_mut().filter(|lane| !lane.batch.is_empty()).for_each(|lane| self.send(client, lane, owned));
    }

    /// Queues a batch for its worker, and pauses a partition that has had its share of the prefetch.
    fn send(&self, client: &Client, lane: &mut Lane, owned: usize) {
        let (share, batch) = (self.config.prefetch_bytes / owned, lane.batch.hand_over());
        lane.ownership.buffer(batch.weight());
        let taken = lane.worker.send(batch).is_ok();
        let keeps_up =
            || lane.ownership.buffered() <= share || wait(CATCH_UP, || lane.ownership.buffered() <= share / 2);
        if !(lane.paused || taken && keeps_up()) {
            lane.paused = self.pause(client, &lane.ownership.partition);
        }
    }

    /// Resumes partitions that have room again and rewinds those that are due. Says whether any is still full.
    pub(super) fn tend(&self, client: &Client, now: Instant) -> bool {
        self.lease.renew(now);
        // Also keeps what was fetched before a rewind from reaching the new worker.
        self.flush(client);
        let mut lanes = lock(&self.lanes);
        let share = self.config.prefetch_bytes / lanes.len().max(1);
        let mut any_full = false;
        for lane in lanes.values_mut().filter(|lane| !lane.ownership.stopping.is_cancelled()) {
            if let Some(offset) = lane.ownership.owed() {
                self.rewind(client, lane, offset, now);
            } else if lane.ownership.buffered() <= share / 2 {
                self.resume(client, lane);
            } else {
                any_full |= lane.paused;
            }
        }
        any_full
    }

    fn rewind(&self, client: &Client, lane: &mut Lane, offset: i64, now: Instant) {
        let partition = &lane.ownership.partition;
        lane.paused = lane.paused || self.pause(client, partition);
        if now < *lane.rewind_at.get_or_insert(now + self.config.rewind_pause) {
            return;
        }
        lane.rewind_at = None;
        match client.seek(&partition.topic, partition.number, Offset::Offset(offset), self.config.connection.io_timeout)
        {
            Ok(()) => {
                info!(?partition, offset, "rewound");
                (lane.worker, lane.fetched_to) = (self.spawn(&lane.ownership), offset);
                self.resume(client, lane);
            }
            Err(error) => warn!(?partition, offset, %error, "rewind failed, trying again"),
        }
    }

    fn pause(&self, client: &Client, partition: &Partition) -> bool {
        client
            .pause(&partition::list([partition]))
            .inspect_err(|error| warn!(?partition, %error, "pause failed"))
            .is_ok()
    }

    /// Resuming a partition that is not paused would make librdkafka drop its prefetch.
    fn resume(&self, client: &Client, lane: &mut Lane) {
        if lane.paused {
            let partition = &lane.ownership.partition;
            let resumed = client.resume(&partition::list([partition]));
            lane.paused = resumed.inspect_err(|error| warn!(?partition, %error, "resume failed")).is_err();
        }
    }

    fn open_lane(&self, partition: &Partition) -> Lane {
        let ownership = Arc::new(Ownership::new(partition.clone()));
        Lane {
            worker: self.spawn(&ownership),
            ownership,
            batch: Batch::default(),
            paused: false,
            rewind_at: None,
            fetched_to: 0,
        }
    }

    fn spawn(&self, ownership: &Arc<Ownership>) -> UnboundedSender<Batch> {
        Arc::clone(&self.workers).spawn(Arc::clone(ownership), Arc::clone(&self.lease))
    }

    fn assign(&self, partitions: &[Partition]) {
        info!(?partitions, "assigned");
        self.joined.store(true, SeqCst);
        self.joining.store(false, SeqCst);
        if self.closing.load(SeqCst) {
            return;
        }
        // A pattern may match the dead-letter topic, whose letters would then go round for ever.
        let dead_letter_topic = self.config.dead_letter_topic.as_deref();
        for partition in partitions.iter().filter(|partition| Some(&*partition.topic) != dead_letter_topic) {
            let lane = self.open_lane(partition);
            if let Some(earlier) = lock(&self.lanes).insert(partition, lane) {
                earlier.ownership.released.cancel();
            }
        }
    }

    fn revoke(&self, client: &Client, partitions: &[Partition]) {
        let lost = client.assignment_lost();
        info!(?partitions, lost, "revoked");
        self.joining.store(true, SeqCst);
        let mut leaving = self.ownerships();
        leaving.retain(|ownership| partitions.contains(&ownership.partition));
        leaving.iter().for_each(|ownership| ownership.stopping.cancel());
        // A lost partition may have a new owner already, so nothing more can be committed for it.
        if !lost {
            wait(self.config.handover_timeout, || {
                self.lease.renew(Instant::now());
                leaving.iter().all(|ownership| !ownership.is_working() && ownership.uncommitted().is_none())
            });
        }
        let mut lanes = lock(&self.lanes);
        for mut lane in partitions.iter().filter_map(|partition| lanes.remove(partition)) {
            lane.ownership.released.cancel();
            // librdkafka would remember the pause when the partition comes back.
            self.resume(client, &mut lane);
        }
    }
}

impl ClientContext for Assignment {
    fn error(&self, _: KafkaError, reason: &str) {
        reason.clone_into(&mut lock(&self.last_reason));
    }
}

impl ConsumerContext for Assignment {
    fn pre_rebalance(&self, client: &Client, rebalance: &Rebalance<'_>) {
        match rebalance {
            Rebalance::Assign(list) => self.assign(&Partition::all_of(list)),
            Rebalance::Revoke(list) => self.revoke(client, &Partition::all_of(list)),
            Rebalance::Error(error) => warn!(%error, "rebalance failed"),
        }
    }
}

/// Blocks until `done`, or for `limit`. Says whether it is done.
fn wait(limit: Duration, done: impl Fn() -> bool) -> bool {
    let started = Instant::now();
    while !done() {
        if started.elapsed() >= limit {
            return false;
        }
        sleep(Duration::from_millis(2));
    }
    true
}
