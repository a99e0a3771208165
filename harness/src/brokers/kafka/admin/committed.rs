//! Reads a topic as a `read_committed` consumer will in the end see it.
//!
//! Such a consumer stops at the first open transaction, so this reads everything and follows the markers itself.

use std::collections::HashMap;

use bytes::Bytes;
use kafka_protocol::{
    messages::{
        FetchRequest,
        fetch_request::{FetchPartition, FetchTopic},
    },
    records::{Record, RecordBatchDecoder},
};

use super::{
    client::{accepted, topic_name},
    topic::{Topic, only},
};
use crate::{
    model::Position,
    rig::{Context, Result, StackError, patiently},
};

const FETCH_BYTES: i32 = 4 << 20;
/// What follows the version in a control record's key.
const COMMIT_MARKER: &[u8] = &[0, 1];

/// Takes a record's value, key and headers.
pub(crate) type Describe<'a, T> = &'a (dyn for<'r> Fn(&[u8], Option<&'r [u8]>, Vec<(&'r str, &'r [u8])>) -> T + Sync);

/// One partition's records.
struct Log<T> {
    /// Each with whether it counts.
    records: Vec<(T, bool)>,
    /// The indices of the records that await a marker, by producer id.
    open: HashMap<i64, Vec<usize>>,
}

impl<T> Log<T> {
    fn append(&mut self, record: &Record, describe: Describe<T>) {
        if record.control {
            let commits = record.key.as_ref().and_then(|key| key.get(2..4)) == Some(COMMIT_MARKER);
            let ended = self.open.remove(&record.producer_id).unwrap_or_default();
            return ended.into_iter().for_each(|index| self.records[index].1 = commits);
        }
        if record.transactional {
            self.open.entry(record.producer_id).or_default().push(self.records.len());
        }
        let headers = record.headers.iter().map(|(name, value)| (name.as_str(), value.as_deref().unwrap_or_default()));
        let described = describe(record.value.as_deref().unwrap_or_default(), record.key.as_deref(), headers.collect());
        self.records.push((described, !record.transactional));
    }
}

impl Topic<'_> {
    /// In the order of partitions and offsets.
    pub(crate) async fn read_committed<T>(self, describe: Describe<'_, T>) -> Result<Vec<T>> {
        let mut logs = patiently(|| self.read(describe)).await?;
        let producers: Vec<_> = logs.iter().flat_map(|log| log.open.keys().copied()).collect();
        if !producers.is_empty() {
            patiently(|| self.client.commits_are_marked(&producers)).await?;
            logs = patiently(|| self.read(describe)).await?;
        }
        Ok(logs
            .into_iter()
            .flat_map(|log| log.records)
            .filter_map(|(record, counts)| counts.then_some(record))
            .collect())
    }

    async fn read<T>(self, describe: Describe<'_, T>) -> Result<Vec<Log<T>>> {
        let mut logs = Vec::new();
        for (mut next, end) in self.stored().await? {
            let leader = self.leader(next.partition).await?;
            let mut log = Log { records: Vec::new(), open: HashMap::new() };
            while next.offset < end {
                let records = self.fetch(&leader, next).await?;
                let last = records.last().ok_or(StackError::Pending("a topic's records"))?.offset;
                records.iter().filter(|record| record.offset >= next.offset).for_each(|own| log.append(own, describe));
                next.offset = last + 1;
            }
            logs.push(log);
        }
        Ok(logs)
    }

    async fn fetch(self, leader: &str, from: Position) -> Result<Vec<Record>> {
        let partition = FetchPartition::default()
            .with_partition(from.partition)
            .with_fetch_offset(from.offset)
            .with_partition_max_bytes(FETCH_BYTES);
        let topic = FetchTopic::default().with_topic(topic_name(self.name)).with_partitions(vec![partition]);
        let request = FetchRequest::default().with_topics(vec![topic]);
        let response = self.client.call_node(leader, 11, &request).await?;
        let answer = only(response.responses.into_iter().flat_map(|topic| topic.partitions))?;
        accepted("fetch records", [answer.error_code])?;
        let mut batches: Bytes = answer.records.unwrap_or_default();
        let mut records = Vec::new();
        while !batches.is_empty() {
            match RecordBatchDecoder::decode(&mut batches) {
                Ok(batch) => records.extend(batch.records),
                // The broker cuts the last batch at the size limit, and the next fetch begins with it.
                Err(_) if !records.is_empty() => break,
                Err(error) => return Err(error).to("decode a record batch"),
            }
        }
        Ok(records)
    }
}
