//! Stamps events with the scenario's clock and keeps them in order.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use super::{Event, Record};

#[derive(Clone)]
pub(crate) struct Recorder {
    began: Instant,
    records: Arc<Mutex<Vec<Record>>>,
}

impl Recorder {
    #[cfg(test)]
    pub(crate) fn in_memory() -> Self {
        Self { began: Instant::now(), records: Arc::default() }
    }

    pub(crate) fn now(&self) -> Duration {
        self.began.elapsed()
    }

    pub(crate) fn record(&self, event: Event) {
        let mut records = self.records.lock().unwrap_or_else(PoisonError::into_inner);
        records.push(Record { at: self.now(), event });
    }

    /// The records from this index on.
    pub(crate) fn since(&self, index: usize) -> Vec<Record> {
        self.records.lock().unwrap_or_else(PoisonError::into_inner)[index..].to_vec()
    }
}
