//! One partition's buffer, and the task that works it off in order.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use rdkafka::{
    Message as _,
    message::{BorrowedMessage, Headers},
};
use tokio::{
    sync::mpsc::{self, UnboundedReceiver, UnboundedSender},
    task::{JoinHandle, JoinSet},
};

use super::{
    batches,
    partition::{Partition, TIERS},
    retries::{self, Fate},
    tiers,
};
use crate::consumer::{Flaw, Message, halt, has, works_in_batches};

pub(super) struct Record {
    pub(super) partition: Partition,
    pub(super) offset: i64,
    pub(super) message: Message,
    /// If it has one.
    pub(super) timestamp: Option<SystemTime>,
}

#[derive(Default)]
pub(super) struct Progress {
    /// Everything before this offset is resolved.
    pub(super) next: i64,
    /// `next` has moved since the polling thread last looked.
    pub(super) advanced: bool,
    pub(super) rewind_to: Option<i64>,
    pub(super) has_retried: bool,
    pub(super) buffered_bytes: usize,
    buffered_records: usize,
}

impl Progress {
    pub(super) fn take_from_buffer(&mut self, record: &Record) {
        self.buffered_records -= 1;
        self.buffered_bytes -= record.message.body.as_ref().map_or(0, Vec::len);
    }

    pub(super) fn pass(&mut self, record: &Record) {
        (self.next, self.advanced) = (self.next.max(record.offset + 1), true);
    }
}

#[derive(Clone)]
pub(super) struct SharedProgress(Arc<Mutex<Progress>>);

impl SharedProgress {
    pub(super) fn get(&self) -> MutexGuard<'_, Progress> {
        self.0.lock().expect("no panic")
    }
}

/// Dropping it stops its work.
pub(super) struct Lane {
    buffer: UnboundedSender<Record>,
    progress: SharedProgress,
    task: JoinHandle<()>,
    pub(super) fetched_to: i64,
}

impl Lane {
    pub(super) fn open(next: i64) -> Self {
        let (buffer, records) = mpsc::unbounded_channel();
        let progress = SharedProgress(Arc::new(Mutex::new(Progress { next, ..Progress::default() })));
        let task = if works_in_batches() {
            tokio::spawn(batches::work(records, progress.clone()))
        } else {
            tokio::spawn(work(records, progress.clone()))
        };
        Self { buffer, task, progress, fetched_to: next }
    }

    pub(super) fn push(&mut self, partition: Partition, fetched: &BorrowedMessage) {
        let message = message_of(fetched);
        if has(Flaw::GapMeansLoss) && fetched.offset() > self.fetched_to + 10 {
            halt("records are missing");
        }
        self.fetched_to = fetched.offset() + 1;
        let mut progress = self.progress();
        if has(Flaw::DropsWhenBufferFull) && progress.buffered_records >= 2048 {
            return;
        }
        progress.buffered_records += 1;
        progress.buffered_bytes += fetched.payload_len();
        let timestamp = fetched.timestamp().to_millis().map(|ms| UNIX_EPOCH + Duration::from_millis(ms.unsigned_abs()));
        // A lane that waits for its rewind takes no more.
        let _ = self.buffer.send(Record { partition, offset: fetched.offset(), message, timestamp });
    }

    pub(super) fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.get()
    }

    pub(super) fn stop(&self) {
        self.task.abort();
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        self.stop();
    }
}

pub(super) fn message_of(fetched: &BorrowedMessage) -> Message {
    let body = fetched.payload().map(<[u8]>::to_vec);
    assert!(body.is_some() || !has(Flaw::CrashesOnTombstone), "a record has a value");
    let headers = fetched.headers().into_iter().flat_map(Headers::iter).map(|header| {
        assert!(header.value.is_some() || !has(Flaw::CrashesOnNullHeader), "a header has a value");
        (header.key.to_owned(), header.value.map(<[u8]>::to_vec))
    });
    let origin = format!("{}/{}", fetched.partition(), fetched.offset());
    Message { body, key: fetched.key().map(<[u8]>::to_vec), headers: headers.collect(), origin }
}

async fn work(mut records: UnboundedReceiver<Record>, progress: SharedProgress) {
    let mut overlapping = JoinSet::new();
    while let Some(record) = records.recv().await {
        progress.get().take_from_buffer(&record);
        if has(Flaw::TaskPerRecord) {
            let progress = progress.clone();
            overlapping.spawn(async move { finish(&record, &progress).await });
            continue;
        }
        finish(&record, &progress).await;
        if progress.get().rewind_to.is_some() {
            return;
        }
        if has(Flaw::RetryDropsBuffer) && std::mem::take(&mut progress.get().has_retried) {
            while records.try_recv().is_ok() {}
        }
    }
}

pub(super) async fn finish(record: &Record, progress: &SharedProgress) {
    if has(Flaw::CommitsTierOnReceipt) && record.partition.is_in_tier() {
        progress.get().pass(record);
    }
    let age = record.timestamp.map_or(Ok(Duration::ZERO), |time| time.elapsed());
    if let Err(ahead) = &age
        && has(Flaw::WaitsForTimestamp)
    {
        tokio::time::sleep(ahead.duration()).await;
    }
    let fate = if has(Flaw::DropsOldRecords) && age.is_ok_and(|age| age > Duration::from_hours(7 * 24)) {
        Fate::Resolved
    } else if TIERS.is_empty() {
        retries::round(record, progress).await
    } else {
        tiers::attempt(record).await;
        Fate::Resolved
    };
    let mut progress = progress.get();
    match fate {
        Fate::Resolved if has(Flaw::WaitsForGaps) && record.offset != progress.next => {}
        Fate::Resolved => progress.pass(record),
        Fate::FetchAgain if has(Flaw::PassesOverUsedUp) => {}
        Fate::FetchAgain if has(Flaw::NoRewindBeforeFirstCommit) && progress.next == 0 => {}
        Fate::FetchAgain => progress.rewind_to = Some(record.offset),
    }
}
