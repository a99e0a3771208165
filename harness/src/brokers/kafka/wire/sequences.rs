//! Keeps an idempotent producer's batches in order after the tap has refused its first.
//!
//! A broker rejects a batch that skips a sequence number, unless it knows nothing of the producer yet. It would then
//! store the second batch and reject the first for good, and the client is not to blame for that.

use std::collections::VecDeque;

use super::{batch::Stamp, request::TopicKey};

/// A client abandons a run whenever it takes a new epoch.
const GAPS_KEPT: usize = 256;

/// What one producer writes to one partition in one epoch, numbered from 0.
#[derive(Clone, PartialEq)]
pub(super) struct Run {
    pub(super) topic: TopicKey,
    pub(super) partition: i32,
    producer: (i64, i16),
}

impl Run {
    pub(super) fn new(topic: &TopicKey, partition: i32, stamp: Stamp) -> Self {
        Self { topic: topic.clone(), partition, producer: stamp.producer }
    }
}

/// The runs whose first batch was refused and has not come again.
#[derive(Default)]
pub(super) struct Gaps(VecDeque<Run>);

impl Gaps {
    /// Takes each batch's run and first sequence number, here and below.
    pub(super) fn note_refused(&mut self, batches: &[(Run, i32)]) {
        for (run, _) in batches.iter().filter(|(_, sequence)| *sequence == 0) {
            if self.0.len() == GAPS_KEPT {
                self.0.pop_front();
            }
            self.0.push_back(run.clone());
        }
    }

    /// Returns the runs in which these batches would overtake the first.
    pub(super) fn note_sent(&mut self, batches: &[(Run, i32)]) -> Vec<Run> {
        self.0.retain(|gap| !batches.iter().any(|(run, sequence)| run == gap && *sequence == 0));
        batches.iter().map(|(run, _)| run).filter(|run| self.0.contains(run)).cloned().collect()
    }
}
