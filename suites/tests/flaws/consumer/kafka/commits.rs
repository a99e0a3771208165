//! The offsets that wait to be committed.

use std::{
    collections::BTreeMap,
    mem,
    time::{Duration, Instant},
};

use rdkafka::{
    Offset,
    consumer::{CommitMode, Consumer as _},
};

use super::{
    Consumer,
    partition::{Partition, SOURCES, list_of},
};
use crate::consumer::{Flaw, halt, has};

const SLOW_TIMER: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Commits {
    pending: BTreeMap<Partition, i64>,
    pending_since: Option<Instant>,
    set_aside: BTreeMap<Partition, i64>,
    highest: BTreeMap<Partition, i64>,
}

impl Commits {
    /// Everything before `next` is resolved.
    pub(super) fn mark(&mut self, mut partition: Partition, next: i64) {
        if has(Flaw::CommitsOnFirstTopic) {
            partition.topic = &SOURCES[0];
        }
        if has(Flaw::CommitsOnlyForward)
            && *self.highest.entry(partition).and_modify(|own| *own = next.max(*own)).or_insert(next) > next
        {
            return;
        }
        let slip = i64::from(has(Flaw::CommitsOneTooMany)) - i64::from(has(Flaw::CommitsOwnOffset));
        self.pending.insert(partition, next + slip);
        self.pending_since.get_or_insert_with(Instant::now);
    }

    pub(super) fn forget(&mut self, partition: Partition) {
        self.pending.remove(&partition);
    }

    /// What the broker refuses stays pending.
    pub(super) fn send(&mut self, consumer: &Consumer) {
        let waits = has(Flaw::ShutdownSkipsCommit) && self.pending_since.is_some_and(|at| at.elapsed() < SLOW_TIMER);
        if self.pending.is_empty() || waits {
            return;
        }
        let offsets = list_of(self.pending.iter().map(|(&partition, &next)| (partition, Offset::Offset(next))));
        match consumer.commit(&offsets, CommitMode::Sync) {
            Ok(()) => {
                (self.pending, self.pending_since) = (mem::take(&mut self.set_aside), None);
                self.send(consumer);
            }
            Err(error) if has(Flaw::ExitsOnCommitError) => halt(error),
            Err(_) if has(Flaw::ForgetsRefusedCommit) => self.pending.clear(),
            Err(_) if has(Flaw::ReplaysRefusedCommit) => self.set_aside = mem::take(&mut self.pending),
            Err(error) => eprintln!("committing: {error}"),
        }
    }
}
