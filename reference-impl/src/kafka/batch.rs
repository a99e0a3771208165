//! Messages on their way from the polling thread to a worker, copied into one buffer and sent together.

use std::mem::take;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use bytes::Bytes;
use rdkafka::message::{BorrowedMessage, Headers as _, Message as _};

use super::partition::Partition;
use crate::message::RawHeaders;
use crate::{Header, Message, Origin};

/// A message that is kept keeps its whole batch in memory, so batches are small.
const FULL: usize = 32 << 10;

/// A message and its offset.
pub(super) type Record = (i64, Message);

/// A copy, since librdkafka's own messages would keep their whole fetch response in memory.
#[derive(Default)]
pub(super) struct Batch {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
    header_weight: usize,
}

/// Its parts are places in the batch's bytes.
struct Entry {
    offset: i64,
    payload: Option<Range<usize>>,
    key: Option<Range<usize>>,
    headers: Vec<(String, Option<Range<usize>>)>,
    raw_headers: Option<Arc<RawHeaders>>,
}

impl Batch {
    pub(super) fn push(&mut self, fetched: &BorrowedMessage<'_>) {
        let mut copy = |part: Option<&[u8]>| {
            let start = self.bytes.len();
            self.bytes.extend_from_slice(part?);
            Some(start..self.bytes.len())
        };
        let (payload, key, mut headers) = (copy(fetched.payload()), copy(fetched.key()), Vec::new());
        // Asked once: for a message without headers, librdkafka parses anew each time.
        let own = fetched.headers();
        if let Some(own) = own {
            // rdkafka panics on a header name that is not UTF-8, and has no other way to read one.
            for header in
                (0..own.count()).filter_map(|index| catch_unwind(AssertUnwindSafe(|| own.try_get(index))).ok()?)
            {
                self.header_weight += size_of::<Header>() + header.key.len();
                headers.push((header.key.to_owned(), copy(header.value)));
            }
        }
        let incomplete = own.filter(|own| own.count() > headers.len());
        let raw_headers = incomplete.map(|own| Arc::new(RawHeaders::Kafka(own.detach())));
        self.entries.push(Entry { offset: fetched.offset(), payload, key, headers, raw_headers });
    }

    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(super) fn is_full(&self) -> bool {
        self.weight() >= FULL
    }

    /// Roughly the memory it takes. The fixed part keeps a backlog of empty messages bounded too.
    pub(super) fn weight(&self) -> usize {
        self.bytes.len() + self.header_weight + self.entries.len() * size_of::<Entry>()
    }

    /// Leaves an empty batch with room for as much again, so that a steady flow does not grow each one anew.
    pub(super) fn hand_over(&mut self) -> Self {
        let full = self.is_full() && self.entries.len() > 1;
        let mut batch = take(self);
        if full {
            self.bytes.reserve_exact(batch.bytes.len().min(FULL));
            self.entries.reserve_exact(batch.entries.len());
        } else {
            batch.bytes.shrink_to_fit();
            batch.entries.shrink_to_fit();
        }
        batch
    }

    pub(super) fn into_records(self, partition: &Partition) -> impl Iterator<Item = Record> {
        let bytes = Bytes::from(self.bytes);
        self.entries.into_iter().map(move |Entry { offset, payload, key, headers, raw_headers }| {
            let part = |place: Option<Range<usize>>| place.map(|place| bytes.slice(place));
            let headers = headers.into_iter().map(|(name, value)| Header { name, value: part(value) }).collect();
            let origin = Origin::Kafka { topic: Arc::clone(&partition.topic), partition: partition.number, offset };
            (offset, Message { payload: part(payload), key: part(key), headers, origin, raw_headers })
        })
    }
}
