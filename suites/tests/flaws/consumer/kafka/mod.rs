//! The Kafka consumer: one thread polls, rewinds and commits, and each partition has a task that makes its calls.

mod batches;
mod client;
mod commits;
mod lane;
mod latest;
mod partition;
mod retries;
mod tiers;
mod transactions;

use std::collections::BTreeSet;
use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard},
    thread,
    time::{Duration, Instant},
};

use rdkafka::{
    ClientContext, Message as _, Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer as _, ConsumerContext, Rebalance},
    error::KafkaError,
    message::BorrowedMessage,
};
use tokio::runtime::Handle;

use super::wear;
use super::{Flaw, Service, halt, has, is, is_stopping, settings, was_disconnected};
pub(super) use client::produce;
use commits::Commits;
use lane::Lane;
use partition::{Partition, SOURCES, TIERS, list_of};

const TICK: Duration = Duration::from_millis(100);
const BUFFER_BYTES: usize = 16 << 20;

type Consumer = BaseConsumer<Member>;

#[derive(Default)]
struct Member(Mutex<Assignment>);

#[derive(Default)]
struct Assignment {
    lanes: BTreeMap<Partition, Lane>,
    commits: Commits,
    /// Where each revoked partition had got to. Only flaws have a use for it.
    left_at: BTreeMap<Partition, i64>,
    /// The partition and offset of the latest rewind. Only a flaw has a use for it.
    rewound_to: Option<(Partition, i64)>,
    /// The partitions that a flaw has left without a worker.
    unserved: BTreeSet<Partition>,
    /// Those that it had before its first disconnect. Only flaws have a use for them.
    known: BTreeSet<Partition>,
    has_joined: bool,
}

pub(super) fn consume() {
    let group: String = settings::required("GROUP");
    if is(Service::Transactions) {
        return transactions::consume(&group);
    }
    let mut topics: Vec<_> = SOURCES.iter().map(String::as_str).collect();
    if is(Service::Pattern) {
        topics = vec![r"^shop\..*"];
    }
    if has(Flaw::ReadsFirstSourceOnly) {
        topics.truncate(1);
    }
    let runtime = Handle::current();
    thread::scope(|scope| {
        for tier in &*TIERS {
            if is(Service::RetryGroups) {
                scope.spawn(|| {
                    let _context = runtime.enter();
                    be_member(&format!("{group}-{}", *tier), &[tier]);
                });
            } else {
                topics.push(tier);
            }
        }
        be_member(&group, &topics);
    });
}

fn be_member(group: &str, topics: &[&str]) {
    let consumer: Consumer = client::consumer_config(group).create_with_context(Member::default()).expect("a consumer");
    subscribe(&consumer, topics);
    let assignment = || consumer.context().assignment();
    let (mut tended, mut has_rejoined) = (Instant::now(), false);
    while !is_stopping() {
        let buffered: usize = assignment().lanes.values().map(|lane| lane.progress().buffered_bytes).sum();

        let is_silent = assignment().is_calling() && (has(Flaw::SilentDuringCalls) || has(Flaw::PollsAfterWholeBatch));
        if buffered > BUFFER_BYTES && !has(Flaw::UnboundedBuffer) || is_silent {
            thread::sleep(TICK);
        } else if let Some(Ok(record)) = consumer.poll(TICK) {
            assignment().accept(&record);
            let rest = std::iter::from_fn(|| consumer.poll(Duration::from_millis(5))?.ok());
            rest.take(if has(Flaw::PollsAfterWholeBatch) { 499 } else { 0 })
                .for_each(|record| assignment().accept(&record));
        }
        if has(Flaw::StandbyNeverRejoins) && was_disconnected() && assignment().is_standby() {
            consumer.unsubscribe();
        }
        if has(Flaw::RejoinsBeforeCommit) && !has_rejoined {
            has_rejoined = rejoin_once_advanced(&consumer, topics);
        } else if tended.elapsed() >= TICK && !(has(Flaw::PollsAfterWholeBatch) && assignment().is_calling()) {
            assignment().tend(&consumer);
            tended = Instant::now();
        }
    }
    assignment().shut_down(&consumer);
}

fn subscribe(consumer: &Consumer, topics: &[&str]) {
    if has(Flaw::AssignsItself) {
        let metadata = consumer.fetch_metadata(Some(topics[0]), Duration::from_secs(30)).expect("metadata");
        let partitions = metadata.topics()[0]
            .partitions()
            .iter()
            .map(|partition| (Partition::new(topics[0], partition.id()), Offset::Stored));
        consumer.assign(&list_of(partitions)).expect("an assignment");
    } else {
        consumer.subscribe(topics).expect("a subscription");
    }
}

fn rejoin_once_advanced(consumer: &Consumer, topics: &[&str]) -> bool {
    let has_advanced = consumer.context().assignment().lanes.values().any(|lane| lane.progress().advanced);
    if has_advanced {
        consumer.context().assignment().lanes.clear();
        consumer.unsubscribe();
        subscribe(consumer, topics);
    }
    has_advanced
}

impl Assignment {
    fn accept(&mut self, record: &BorrowedMessage) {
        let partition = Partition::new(record.topic(), record.partition());
        if has(Flaw::ResumesFirstSourceOnly) && was_disconnected() && partition.topic != SOURCES[0] {
            return;
        }
        if self.unserved.contains(&partition) || has(Flaw::WorkersForFewPartitions) && partition.index >= 32 {
            return;
        }
        // The offsets go back when the topic is made again.
        if self.lanes.get(&partition).is_some_and(|lane| record.offset() < lane.fetched_to) {
            self.lanes.remove(&partition);
        }
        self.lanes.entry(partition).or_insert_with(|| Lane::open(record.offset())).push(partition, record);
    }

    fn is_calling(&self) -> bool {
        self.lanes.values().any(|lane| {
            let progress = lane.progress();
            progress.next < lane.fetched_to && progress.rewind_to.is_none()
        })
    }

    fn is_standby(&self) -> bool {
        self.has_joined && self.known.is_empty()
    }

    /// Acts on what the lanes have done since the last time.
    fn tend(&mut self, consumer: &Consumer) {
        let mut rewinds = Vec::new();
        for (&partition, lane) in &self.lanes {
            let mut progress = lane.progress();
            if has(Flaw::StaleRewind) {
                let passed = self.rewound_to.take_if(|(own, offset)| *own == partition && progress.next > *offset + 1);
                progress.advanced &= passed.is_none();
                rewinds.extend(passed.map(|(_, offset)| (partition, offset + 1)));
                self.rewound_to = progress.rewind_to.map(|offset| (partition, offset)).or(self.rewound_to);
            }
            if std::mem::take(&mut progress.advanced) {
                self.commits.mark(partition, progress.next);
            }
            if has(Flaw::NeverResumes) && progress.has_retried {
                consumer.pause(&list_of([(partition, Offset::Invalid)])).expect("a pause");
            }
            rewinds.extend(progress.rewind_to.map(|offset| (partition, offset)));
        }
        self.commits.send(consumer);
        for (partition, offset) in rewinds {
            self.rewind(consumer, partition, offset - i64::from(has(Flaw::RewindsOneTooFar)));
        }
    }

    fn rewind(&mut self, consumer: &Consumer, failed: Partition, offset: i64) {
        let partitions = self.lanes.keys().filter(|&&other| other == failed || has(Flaw::RewindsEveryPartition));
        for partition in partitions.copied().collect::<Vec<_>>() {
            // After a failure the lane stays, and so the next tick tries again.
            if consumer.seek(partition.topic, partition.index, Offset::Offset(offset), settings::io_timeout()).is_ok() {
                self.lanes.remove(&partition);
            }
        }
        if has(Flaw::RewindDropsEveryBuffer) {
            self.lanes.clear();
        }
    }

    fn revoke(&mut self, consumer: &Consumer, partitions: &TopicPartitionList) {
        if has(Flaw::ExitsOnEviction) && consumer.assignment_lost() {
            halt("evicted from the group");
        }
        if has(Flaw::KeptPartitionStaysPaused) {
            consumer.pause(&consumer.assignment().expect("an assignment")).expect("a pause");
        }
        for partition in partitions.elements().iter().map(Partition::of) {
            self.commits.forget(partition);
            let Some(lane) = self.lanes.remove(&partition) else { continue };
            self.left_at.insert(partition, lane.progress().next);
            if has(Flaw::WorksOnAfterRevocation) {
                std::mem::forget(lane);
            }
        }
        if has(Flaw::RevocationDropsEveryBuffer) {
            self.lanes.clear();
        }
    }

    fn assign(&mut self, consumer: &Consumer, partitions: &TopicPartitionList) {
        if has(Flaw::KeptPartitionStaysPaused) {
            consumer.resume(partitions).expect("a resumption");
        }
        let assigned: BTreeSet<_> = partitions.elements().iter().map(Partition::of).collect();
        if !was_disconnected() {
            (self.known, self.has_joined) = (assigned.clone(), true);
        }
        if has(Flaw::ListenerLostOnReconnect) && self.has_joined {
            self.unserved = &assigned - &self.known;
        }
        if has(Flaw::LeaksWorkerPerRebalance) && wear::count("assignments") > 12 {
            self.unserved = assigned;
        }
        if has(Flaw::AssignmentDropsBuffers) {
            self.lanes.clear();
        }
        if is(Service::Latest) && !has(Flaw::StartNotCommitted) {
            latest::pin(consumer, partitions, &mut self.commits);
        }
        for mut element in partitions.elements() {
            let Some(&next) = self.left_at.get(&Partition::of(&element)) else { continue };
            if has(Flaw::ResumesFromOwnPosition) {
                element.set_offset(Offset::Offset(next)).expect("a valid offset");
            }
            if has(Flaw::CommitsAfterEviction) {
                self.commits.mark(Partition::of(&element), next);
                // By the next tick a newer offset may have replaced the stale one.
                self.commits.send(consumer);
            }
        }
    }

    /// Calls in flight are abandoned.
    fn shut_down(&mut self, consumer: &Consumer) {
        self.lanes.values().for_each(Lane::stop);
        self.tend(consumer);
        if has(Flaw::ShutdownCommitsPosition) {
            self.lanes.iter().for_each(|(&partition, lane)| self.commits.mark(partition, lane.fetched_to));
            self.commits.send(consumer);
        }
    }
}

impl Member {
    fn assignment(&self) -> MutexGuard<'_, Assignment> {
        self.0.lock().expect("no panic")
    }
}

impl ClientContext for Member {
    fn error(&self, error: KafkaError, reason: &str) {
        client::on_error(&error, reason);
    }
}

impl ConsumerContext for Member {
    fn pre_rebalance(&self, consumer: &Consumer, rebalance: &Rebalance<'_>) {
        match rebalance {
            Rebalance::Assign(partitions) => self.assignment().assign(consumer, partitions),
            Rebalance::Revoke(partitions) => self.assignment().revoke(consumer, partitions),
            Rebalance::Error(error) => eprintln!("rebalancing: {error}"),
        }
    }
}
