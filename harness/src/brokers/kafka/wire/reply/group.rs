//! Replies about a group: its offsets, and what a member is assigned.

use kafka_protocol::{ResponseError, messages as kafka};

use super::reading::Reading;
use crate::{
    brokers::kafka::wire::{
        exchange::record_timer,
        memory::Memory,
        reader::Reader,
        request,
        topics::{numbered, of_inputs},
    },
    model::{GroupProtocol, Timer, Wire},
};

/// Kafka Streams has rebalanced cooperatively since 2.4.
const STREAMS_ASSIGNOR: &str = "stream";

impl Reading<'_> {
    pub(super) fn commit(&mut self, reply: &mut kafka::OffsetCommitResponse) {
        self.throttle(3, &mut reply.throttle_time_ms);
        self.errors(reply.topics.iter().flat_map(|topic| &topic.partitions).map(|partition| partition.error_code));
        for topic in &reply.topics {
            for partition in &topic.partitions {
                self.answer(
                    self.requests(&topic.name, topic.topic_id, partition.partition_index),
                    partition.error_code,
                );
            }
        }
    }

    pub(super) fn offset_lookup(&mut self, reply: &mut kafka::OffsetFetchResponse) {
        self.throttle(3, &mut reply.throttle_time_ms);
        self.errors(reply.groups.iter().map(|group| group.error_code).chain([reply.error_code]));
        self.errors(reply.topics.iter().flat_map(|topic| &topic.partitions).map(|partition| partition.error_code));
        let topics = reply.groups.iter().flat_map(|group| &group.topics);
        self.errors(topics.flat_map(|topic| &topic.partitions).map(|partition| partition.error_code));
    }

    pub(super) fn join(&mut self, reply: &mut kafka::JoinGroupResponse) {
        self.errors([reply.error_code]);
        if reply.error_code == 0 && self.exchange.generation.is_some() {
            let name = reply.protocol_name.as_deref().unwrap_or_default();
            let is_cooperative = name == STREAMS_ASSIGNOR || name.to_ascii_lowercase().contains("cooperative");
            self.link.process.memo.lock::<Memory>().cooperative = is_cooperative;
        }
    }

    pub(super) fn sync(&mut self, reply: &mut kafka::SyncGroupResponse) {
        self.errors([reply.error_code]);
        let Some(generation) = self.exchange.generation.filter(|_| reply.error_code == 0) else { return };
        // The group's leader wrote these bytes. A member that gets nothing may get none at all.
        let mut assignment = Reader::new(&reply.assignment);
        let topics = assignment.i16().and_then(|_version| request::bare_topics(&mut assignment, false));
        let (topics, mut memory) = (topics.unwrap_or_default(), self.link.process.memo.lock::<Memory>());
        let partitions = memory.sync(generation, of_inputs(self.link, &topics).map(|(it, ())| it));
        let protocol = if memory.cooperative { GroupProtocol::Cooperative } else { GroupProtocol::Eager };
        self.note(Wire::Assigned { generation, partitions, protocol });
    }

    pub(super) fn consumer_heartbeat(&mut self, reply: &mut kafka::ConsumerGroupHeartbeatResponse) {
        self.errors([reply.error_code]);
        self.throttle(0, &mut reply.throttle_time_ms);
        if self.exchange.generation.is_none() {
            return;
        }
        if reply.heartbeat_interval_ms > 0 {
            record_timer(self.link, Timer::Heartbeat, reply.heartbeat_interval_ms);
        }
        let share = reply.assignment.as_ref().map(|assignment| {
            assignment.topic_partitions.iter().map(|topic| (topic.topic_id, topic.partitions.clone())).collect()
        });
        let memo = &self.link.process.memo;
        match ResponseError::try_from_code(reply.error_code) {
            None if reply.member_epoch > 0 => memo.lock::<Memory>().assign(reply.member_epoch, share),
            Some(ResponseError::FencedMemberEpoch | ResponseError::UnknownMemberId) => {
                self.note(memo.lock::<Memory>().unassign())
            }
            _ => {}
        }
        self.report_share();
    }

    pub(super) fn report_share(&mut self) {
        let mut memory = self.link.process.memo.lock::<Memory>();
        self.reply.frame.events.extend(memory.report_share(|share| numbered(self.link, share)));
    }
}
