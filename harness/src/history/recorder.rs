//! Stamps events with the scenario's clock, keeps them in order and writes them as they happen.

use std::{
    fs::File,
    io::{self, Write},
    path::Path,
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use tokio::sync::watch;

use super::{
    line::{MAX_BYTES, encode},
    lives::Lives,
};
use crate::{
    model::{Event, Record, TICK},
    sync::lock,
};

#[derive(Clone)]
pub(crate) struct Recorder {
    began: Instant,
    log: Arc<Mutex<Log>>,
    changed: watch::Sender<()>,
}

#[derive(Default)]
struct Log {
    records: Vec<Record>,
    file: Option<File>,
    bytes: usize,
    closed: bool,
    lives: Lives,
}

impl Recorder {
    pub(crate) fn create(path: &Path) -> io::Result<Self> {
        Ok(Self::new(Log { file: Some(File::create(path)?), ..Log::default() }))
    }

    #[cfg(any(test, feature = "workbench"))]
    pub(crate) fn in_memory() -> Self {
        Self::new(Log::default())
    }

    fn new(log: Log) -> Self {
        Self { began: Instant::now(), log: Arc::new(Mutex::new(log)), changed: watch::Sender::new(()) }
    }

    /// In whole microseconds, so that a saved history is judged exactly as the live one was.
    pub(crate) fn now(&self) -> Duration {
        Duration::from_micros(self.began.elapsed().as_micros() as u64)
    }

    /// Does nothing once the history has ended or was voided.
    pub(crate) fn record(&self, mut event: Event) {
        let mut log = self.lock();
        if log.closed {
            return;
        }
        log.lives.renumber(&mut event);
        // Those who wait would answer each stall with more work, and so with the next stall.
        let is_news = !matches!(event, Event::Stalled { .. } | Event::Step { .. });
        // No two events share an instant, so a time names an event and comparisons follow their order.
        let at = log.records.last().map_or(Duration::ZERO, |last| last.at + TICK).max(self.now());
        let trouble = match log.append(Record { at, event }) {
            Err(error) => Some(format!("the history could not be written ({error}); free some disk space")),
            Ok(()) if log.bytes > MAX_BYTES => {
                Some(format!("the history passed its limit of {} MiB; look for a loop in the subject", MAX_BYTES >> 20))
            }
            Ok(()) => None,
        };
        if let Some(reason) = trouble {
            // If the disk is the trouble, the record in memory still voids the verdict.
            let _ = log.append(Record { at: at + TICK, event: Event::Voided { reason, trusted: at } });
        }
        drop(log);
        self.changed.send_if_modified(|()| is_news);
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.lock().closed
    }

    /// The records from this index on.
    pub(crate) fn since(&self, index: usize) -> Vec<Record> {
        self.lock().records[index..].to_vec()
    }

    pub(crate) fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    fn lock(&self) -> MutexGuard<'_, Log> {
        lock(&self.log)
    }
}

impl Log {
    /// One unbuffered write per line, so that a kill loses no more than the line being written.
    fn append(&mut self, record: Record) -> io::Result<()> {
        let line = encode(self.records.len(), &record)?;
        self.bytes += line.len();
        self.closed = matches!(record.event, Event::Ended | Event::Voided { .. } | Event::Skipped { .. });
        self.records.push(record);
        self.file.as_mut().map_or(Ok(()), |file| file.write_all(line.as_bytes()))
    }
}
