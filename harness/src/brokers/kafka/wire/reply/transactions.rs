//! Replies about transactions.

use kafka_protocol::{ResponseError, messages as kafka};
use uuid::Uuid;

use super::reading::Reading;

impl Reading<'_> {
    pub(super) fn producer_id(&mut self, reply: &mut kafka::InitProducerIdResponse) {
        self.errors([reply.error_code]);
        // The broker says "concurrent" while it aborts what was open.
        if matches!(ResponseError::try_from_code(reply.error_code), None | Some(ResponseError::ConcurrentTransactions))
        {
            self.exchange.if_granted.iter().for_each(|reset| self.link.record(reset.clone()));
        }
    }

    pub(super) fn partitions_added(&mut self, reply: &mut kafka::AddPartitionsToTxnResponse) {
        let partitions = reply.results_by_topic_v3_and_below.iter().flat_map(|topic| &topic.results_by_partition);
        self.errors(partitions.map(|partition| partition.partition_error_code));
    }

    pub(super) fn transaction_commit(&mut self, reply: &mut kafka::TxnOffsetCommitResponse) {
        self.throttle(0, &mut reply.throttle_time_ms);
        self.errors(reply.topics.iter().flat_map(|topic| &topic.partitions).map(|partition| partition.error_code));
        for topic in &reply.topics {
            for partition in &topic.partitions {
                self.answer(self.requests(&topic.name, Uuid::nil(), partition.partition_index), partition.error_code);
            }
        }
    }

    pub(super) fn transaction_end(&mut self, reply: &mut kafka::EndTxnResponse) {
        self.throttle(0, &mut reply.throttle_time_ms);
        self.errors([reply.error_code]);
        self.answer(self.exchange.ending.as_slice(), reply.error_code);
    }
}
