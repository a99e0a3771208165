//! Makes up the error reply to a Kafka request that the broker never sees.

use bytes::Bytes;
use kafka_protocol::{
    ResponseError,
    messages::{
        self as kafka, ApiKey, TopicName,
        fetch_response::{FetchableTopicResponse, PartitionData},
        offset_commit_response::{OffsetCommitResponsePartition, OffsetCommitResponseTopic},
        offset_fetch_response::{OffsetFetchResponseGroup, OffsetFetchResponsePartition, OffsetFetchResponseTopic},
        produce_response::{PartitionProduceResponse, TopicProduceResponse},
        txn_offset_commit_response::{TxnOffsetCommitResponsePartition, TxnOffsetCommitResponseTopic},
    },
    protocol::StrBytes,
};
use uuid::Uuid;

use super::{exchange::Exchange, frame::encode, request::TopicKey, sequences::Run};
use crate::rig::tap::Malformed;

const REASON: Option<StrBytes> = Some(StrBytes::from_static_str("refused by an injected fault"));

pub(super) struct Refusal {
    code: i16,
    /// Produce: the partitions that get the error for a skipped sequence number in its place.
    out_of_order: Vec<Run>,
}

impl Refusal {
    pub(super) fn with(code: i16) -> Self {
        Self { code, out_of_order: Vec::new() }
    }

    /// The request's other partitions get an error upon which clients just send them again.
    pub(super) fn out_of_order(runs: Vec<Run>) -> Self {
        Self { code: ResponseError::NotEnoughReplicas.code(), out_of_order: runs }
    }
}

pub(super) fn refuse(exchange: &Exchange, refusal: &Refusal) -> Result<Bytes, Malformed> {
    let (header, code) = (exchange.header, refusal.code);
    match header.key {
        ApiKey::Fetch => encode(header, &fetch(exchange, code)),
        ApiKey::Produce => encode(header, &produce(exchange, refusal)),
        ApiKey::OffsetCommit => encode(header, &commit(exchange, code)),
        ApiKey::TxnOffsetCommit => encode(header, &transaction_commit(exchange, code)),
        ApiKey::EndTxn => encode(header, &kafka::EndTxnResponse::default().with_error_code(code)),
        ApiKey::OffsetFetch => encode(header, &offset_lookup(exchange, code)),
        ApiKey::Heartbeat => encode(header, &kafka::HeartbeatResponse::default().with_error_code(code)),
        ApiKey::ConsumerGroupHeartbeat => {
            let reply = kafka::ConsumerGroupHeartbeatResponse::default();
            encode(header, &reply.with_error_code(code).with_error_message(REASON))
        }
        ApiKey::SaslHandshake => encode(header, &kafka::SaslHandshakeResponse::default().with_error_code(code)),
        ApiKey::SaslAuthenticate => {
            let reply = kafka::SaslAuthenticateResponse::default();
            encode(header, &reply.with_error_code(code).with_error_message(REASON))
        }
        key => Err(Malformed::Codec(format!("{key:?} has no refusal"))),
    }
}

/// The request's topics and partitions, in the reply's own types.
fn mirror<T, P>(
    exchange: &Exchange,
    partition: impl Fn(&TopicKey, i32) -> P,
    topic: impl Fn(TopicName, Uuid, Vec<P>) -> T,
) -> Vec<T> {
    let topics = exchange.topics.iter().map(|(key, partitions)| {
        let partitions = partitions.iter().map(|(index, _)| partition(key, *index)).collect();
        topic(TopicName(key.name.clone().into()), key.id, partitions)
    });
    topics.collect()
}

fn fetch(exchange: &Exchange, code: i16) -> kafka::FetchResponse {
    use ResponseError::{FetchSessionIdNotFound, FetchSessionTopicIdError, InvalidFetchSessionEpoch};
    let topics = mirror(
        exchange,
        |_, index| PartitionData::default().with_partition_index(index).with_error_code(code).with_high_watermark(-1),
        |name, id, all| FetchableTopicResponse::default().with_topic(name).with_topic_id(id).with_partitions(all),
    );
    // The broker's session has missed a step, and an error for the whole reply makes the client start another.
    let whole = exchange.incremental
        || matches!(
            ResponseError::try_from_code(code),
            Some(FetchSessionIdNotFound | FetchSessionTopicIdError | InvalidFetchSessionEpoch)
        );
    kafka::FetchResponse::default().with_error_code(if whole { code } else { 0 }).with_responses(topics)
}

fn produce(exchange: &Exchange, refusal: &Refusal) -> kafka::ProduceResponse {
    let code = |topic: &TopicKey, index| {
        let skips = refusal.out_of_order.iter().any(|run| run.partition == index && run.topic == *topic);
        if skips { ResponseError::OutOfOrderSequenceNumber.code() } else { refusal.code }
    };
    kafka::ProduceResponse::default().with_responses(mirror(
        exchange,
        |topic, index| {
            PartitionProduceResponse::default()
                .with_index(index)
                .with_error_code(code(topic, index))
                .with_base_offset(-1)
        },
        |name, id, all| TopicProduceResponse::default().with_name(name).with_topic_id(id).with_partition_responses(all),
    ))
}

fn commit(exchange: &Exchange, code: i16) -> kafka::OffsetCommitResponse {
    kafka::OffsetCommitResponse::default().with_topics(mirror(
        exchange,
        |_, index| OffsetCommitResponsePartition::default().with_partition_index(index).with_error_code(code),
        |name, _, all| OffsetCommitResponseTopic::default().with_name(name).with_partitions(all),
    ))
}

fn transaction_commit(exchange: &Exchange, code: i16) -> kafka::TxnOffsetCommitResponse {
    kafka::TxnOffsetCommitResponse::default().with_topics(mirror(
        exchange,
        |_, index| TxnOffsetCommitResponsePartition::default().with_partition_index(index).with_error_code(code),
        |name, _, all| TxnOffsetCommitResponseTopic::default().with_name(name).with_partitions(all),
    ))
}

fn offset_lookup(exchange: &Exchange, code: i16) -> kafka::OffsetFetchResponse {
    let reply = kafka::OffsetFetchResponse::default();
    let group = |name: &String| {
        OffsetFetchResponseGroup::default().with_group_id(kafka::GroupId(name.clone().into())).with_error_code(code)
    };
    let partition = OffsetFetchResponsePartition::default().with_committed_offset(-1).with_error_code(code);
    match exchange.header.version {
        8.. => reply.with_groups(exchange.groups.iter().map(group).collect()),
        // Some clients read only the partitions' errors, and version 1 has no other.
        _ => reply.with_error_code(code).with_topics(mirror(
            exchange,
            |_, index| partition.clone().with_partition_index(index),
            |name, _, all| OffsetFetchResponseTopic::default().with_name(name).with_partitions(all),
        )),
    }
}
