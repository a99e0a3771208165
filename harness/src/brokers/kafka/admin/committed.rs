//! Reads a topic as a `read_committed` consumer will in the end see it.
//!
//! Such a consumer stops at the first open transaction, so this reads everything and follows the markers itself.

use std::collections::HashMap;

use kafka_protocol::messages::{
    FetchRequest,
    fetch_request::{FetchPartition, FetchTopic},
};

use super::{
    client::{accepted, topic_name},
    topic::{Topic, only},
};
use crate::{
    brokers::kafka::wire::batch::{self, Stored},
    model::Position,
    rig::{Context, Result, StackError, patiently},
};

const FETCH_BYTES: i32 = 4 << 20;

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
    fn append(&mut self, batch: Stored<T>) {
        let (first, is_plain) = (self.records.len(), batch.transaction.is_none());
        self.records.extend(batch.records.into_iter().map(|record| (record, is_plain)));
        let Some(producer) = batch.transaction else { return };
        match batch.commits {
            Some(commits) => {
                self.open.remove(&producer).into_iter().flatten().for_each(|index| self.records[index].1 = commits)
            }
            None => self.open.entry(producer).or_default().extend(first..self.records.len()),
        }
    }
}

impl Topic<'_> {
    /// In the order of partitions and offsets.
    pub(crate) async fn read_committed<T>(self, describe: Describe<'_, T>) -> Result<Vec<T>> {
        Ok(self.read_partitions(describe).await?.into_iter().flatten().collect())
    }

    /// Each partition by itself.
    pub(super) async fn read_partitions<T>(self, describe: Describe<'_, T>) -> Result<Vec<Vec<T>>> {
        let mut logs = patiently(|| self.read(describe)).await?;
        let producers: Vec<_> = logs.iter().flat_map(|log| log.open.keys().copied()).collect();
        if !producers.is_empty() {
            patiently(|| self.client.commits_are_marked(&producers)).await?;
            logs = patiently(|| self.read(describe)).await?;
        }
        let counted =
            |log: Log<T>| log.records.into_iter().filter_map(|(record, counts)| counts.then_some(record)).collect();
        Ok(logs.into_iter().map(counted).collect())
    }

    async fn read<T>(self, describe: Describe<'_, T>) -> Result<Vec<Log<T>>> {
        let mut logs = Vec::new();
        for (mut next, end) in self.stored().await? {
            let leader = self.leader(next.partition).await?;
            let mut log = Log { records: Vec::new(), open: HashMap::new() };
            while next.offset < end {
                let batches = self.fetch(&leader, next, describe).await?;
                next.offset = batches.last().ok_or(StackError::Pending("a topic's records"))?.last + 1;
                batches.into_iter().for_each(|batch| log.append(batch));
            }
            logs.push(log);
        }
        Ok(logs)
    }

    async fn fetch<T>(self, leader: &str, from: Position, describe: Describe<'_, T>) -> Result<Vec<Stored<T>>> {
        let partition = FetchPartition::default()
            .with_partition(from.partition)
            .with_fetch_offset(from.offset)
            .with_partition_max_bytes(FETCH_BYTES);
        let topic = FetchTopic::default().with_topic(topic_name(self.name)).with_partitions(vec![partition]);
        let request = FetchRequest::default().with_topics(vec![topic]);
        let response = self.client.call_node(leader, 11, &request).await?;
        let answer = only(response.responses.into_iter().flat_map(|topic| topic.partitions))?;
        accepted("fetch records", [answer.error_code])?;
        let read = |body: &[u8], key: &[u8], headers: &[(&str, &[u8])]| describe(body, Some(key), headers.to_vec());
        batch::stored(&answer.records.unwrap_or_default(), &read).to("decode a record batch")
    }
}
