//! Creates, measures, reads, grows, empties, rewinds and deletes a topic.

use kafka_protocol::{
    ResponseError,
    messages::{
        CreatePartitionsRequest, CreateTopicsRequest, DeleteRecordsRequest, DeleteTopicsRequest, ListOffsetsRequest,
        OffsetCommitRequest,
        create_partitions_request::CreatePartitionsTopic,
        create_topics_request::{CreatableTopic, CreatableTopicConfig},
        delete_records_request::{DeleteRecordsPartition, DeleteRecordsTopic},
        list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic},
        offset_commit_request::{OffsetCommitRequestPartition, OffsetCommitRequestTopic},
    },
};

use super::client::{BROKER_TIMEOUT_MS, Client, Coordinator, accepted, text, topic_name};
use crate::{
    model::Position,
    rig::{Context, Result, StackError, patiently},
};

/// The cluster's own default.
const DEFAULT_REPLICATION: i16 = -1;

#[derive(Clone, Copy)]
pub(crate) enum Edge {
    Start,
    End,
    /// Where the first open transaction begins, or else the end.
    Stable,
}

#[derive(Clone, Copy)]
pub(crate) struct Topic<'a> {
    pub(crate) client: &'a Client,
    pub(crate) name: &'a str,
}

impl Topic<'_> {
    pub(crate) async fn create(self, partitions: i32) -> Result<()> {
        let topic = CreatableTopic::default()
            .with_name(topic_name(self.name))
            .with_num_partitions(partitions)
            .with_replication_factor(DEFAULT_REPLICATION)
            // Retention goes by the records' own timestamps, and some are decades old.
            .with_configs(vec![
                CreatableTopicConfig::default().with_name(text("retention.ms")).with_value(Some(text("-1"))),
            ]);
        let request = CreateTopicsRequest::default().with_topics(vec![topic]).with_timeout_ms(BROKER_TIMEOUT_MS);
        let controller = patiently(|| self.client.controller()).await?;
        let response = self.client.call_node(&controller, 4, &request).await?;
        accepted("create a topic", response.topics.iter().map(|topic| topic.error_code))?;
        self.usable(partitions).await
    }

    pub(crate) async fn grow(self, partitions: i32) -> Result<()> {
        let topic = CreatePartitionsTopic::default().with_name(topic_name(self.name)).with_count(partitions);
        let request = CreatePartitionsRequest::default().with_topics(vec![topic.with_assignments(None)]);
        let controller = patiently(|| self.client.controller()).await?;
        let response = self.client.call_node(&controller, 1, &request.with_timeout_ms(BROKER_TIMEOUT_MS)).await?;
        accepted("add partitions", response.results.iter().map(|topic| topic.error_code))?;
        self.usable(partitions).await
    }

    pub(crate) async fn delete(self) -> Result<()> {
        let request = DeleteTopicsRequest::default().with_topic_names(vec![topic_name(self.name)]);
        let controller = self.client.controller().await?;
        let response = self.client.call_node(&controller, 3, &request.with_timeout_ms(BROKER_TIMEOUT_MS)).await?;
        accepted("delete a topic", response.responses.iter().map(|topic| topic.error_code))
    }

    /// The controller confirms a deletion before the broker has heard of it.
    pub(crate) async fn is_gone(self) -> Result<()> {
        let is_listed = self.client.topics().await?.iter().any(|name| name == self.name);
        (!is_listed).then_some(()).ok_or(StackError::Pending("a topic to be deleted"))
    }

    /// Sets the group's commits back to the start, as `kafka-consumer-groups --reset-offsets` does.
    pub(crate) async fn rewind(self, group: &str) -> Result<()> {
        let commit = |(start, _): (Position, i64)| {
            OffsetCommitRequestPartition::default()
                .with_partition_index(start.partition)
                .with_committed_offset(start.offset)
        };
        let partitions = self.stored().await?.into_iter().map(commit).collect();
        let topic = OffsetCommitRequestTopic::default().with_name(topic_name(self.name)).with_partitions(partitions);
        let request = OffsetCommitRequest::default().with_group_id(text(group).into()).with_topics(vec![topic]);
        let coordinator = self.client.coordinator(Coordinator::Group, group).await?;
        let topics = self.client.call_node(&coordinator, 7, &request).await?.topics;
        match accepted(
            "reset a group's offsets",
            topics.iter().flat_map(|topic| &topic.partitions).map(|own| own.error_code),
        ) {
            // A member that did not say goodbye stays until its session runs out.
            Err(StackError::Refused {
                error: ResponseError::UnknownMemberId | ResponseError::RebalanceInProgress,
                ..
            }) => Err(StackError::Pending("the group to be empty")),
            outcome => outcome,
        }
    }

    /// Metadata names a leader before that leader has opened its log, so each one is asked.
    async fn usable(self, partitions: i32) -> Result<()> {
        patiently(|| async move {
            let all_there = self.stored().await?.len() as i32 >= partitions;
            all_there.then_some(()).ok_or(StackError::Pending("a topic's partitions to appear"))
        })
        .await
    }

    /// Per partition, the first offset held and one past the last.
    pub(crate) async fn stored(self) -> Result<Vec<(Position, i64)>> {
        let mut ranges = Vec::new();
        for (partition, leader) in self.client.leaders(self.name).await? {
            let start = Position { partition, offset: self.offset(&leader, partition, Edge::Start).await? };
            ranges.push((start, self.offset(&leader, partition, Edge::End).await?));
        }
        Ok(ranges)
    }

    pub(crate) async fn leader(self, partition: i32) -> Result<String> {
        let missing = || StackError::failed("find a leader", format!("{} has no partition {partition}", self.name));
        self.client.leaders(self.name).await?.remove(&partition).ok_or_else(missing)
    }

    pub(crate) async fn offset(self, leader: &str, partition: i32, edge: Edge) -> Result<i64> {
        let timestamp = if matches!(edge, Edge::Start) { -2 } else { -1 };
        let partition = ListOffsetsPartition::default().with_partition_index(partition).with_timestamp(timestamp);
        let request = ListOffsetsRequest::default()
            .with_replica_id((-1).into())
            .with_isolation_level(matches!(edge, Edge::Stable).into())
            .with_topics(vec![
                ListOffsetsTopic::default().with_name(topic_name(self.name)).with_partitions(vec![partition]),
            ]);
        let response = self.client.call_node(leader, 4, &request).await?;
        let answer = only(response.topics.into_iter().flat_map(|topic| topic.partitions))?;
        accepted("list offsets", [answer.error_code]).map(|()| answer.offset)
    }

    pub(crate) async fn truncate(self) -> Result<()> {
        for (partition, leader) in self.client.leaders(self.name).await? {
            let to_the_end = DeleteRecordsPartition::default().with_partition_index(partition).with_offset(-1);
            let topic =
                DeleteRecordsTopic::default().with_name(topic_name(self.name)).with_partitions(vec![to_the_end]);
            let request = DeleteRecordsRequest::default().with_topics(vec![topic]).with_timeout_ms(BROKER_TIMEOUT_MS);
            let response = self.client.call_node(&leader, 1, &request).await?;
            accepted("delete records", [only(response.topics.into_iter().flat_map(|own| own.partitions))?.error_code])?;
        }
        Ok(())
    }
}

/// The answer for the one partition that a request named.
pub(crate) fn only<T>(mut answers: impl Iterator<Item = T>) -> Result<T> {
    answers.next().ok_or("it leaves out the partition").to("read Kafka's reply")
}
