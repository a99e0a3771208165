//! Builds Kafka frames with `kafka-protocol`, which makes it an independent check on the tap's own reader.

use std::ops::RangeInclusive;

use bytes::{Buf, Bytes};
use kafka_protocol::{
    messages::{self as kafka, *},
    protocol::{Decodable, Encodable, HeaderVersion, Request as Api, StrBytes},
    records::{Compression, Record, RecordBatchEncoder, RecordEncodeOptions, TimestampType},
};
use uuid::Uuid;

use super::*;

pub(super) const SOURCE_ID: Uuid = Uuid::from_u128(1);
const DEAD_LETTER_ID: Uuid = Uuid::from_u128(2);
pub(super) const TRANSACTION: &str = "biller";
const TOPIC_IDS: [(&str, Uuid); 4] = [
    (SOURCE, SOURCE_ID),
    (DEAD_LETTER, DEAD_LETTER_ID),
    (OUTPUT, Uuid::from_u128(3)),
    ("changelog", Uuid::from_u128(4)),
];
pub(super) const CODECS: [Compression; 5] =
    [Compression::None, Compression::Gzip, Compression::Snappy, Compression::Lz4, Compression::Zstd];

pub(super) fn versions<A: Api>() -> RangeInclusive<i16> {
    A::VERSIONS.min..=A::VERSIONS.max
}

pub(super) fn name<T: From<StrBytes>>(text: &'static str) -> T {
    StrBytes::from_static_str(text).into()
}

pub(super) fn framed(payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes(), payload].concat()
}

pub(super) fn request<A: Api>(version: i16, body: &A) -> Vec<u8> {
    let header = RequestHeader::default().with_request_api_key(A::KEY).with_request_api_version(version);
    let header = header.with_correlation_id(A::KEY.into()).with_client_id(Some(name("test")));
    let mut bytes = Vec::new();
    header.encode(&mut bytes, A::header_version(version)).unwrap();
    body.encode(&mut bytes, version).unwrap();
    framed(&bytes)
}

pub(super) fn response<A: Api>(version: i16, body: &A::Response) -> Vec<u8> {
    let mut bytes = Vec::new();
    let header = ResponseHeader::default().with_correlation_id(A::KEY.into());
    header.encode(&mut bytes, A::Response::header_version(version)).unwrap();
    body.encode(&mut bytes, version).unwrap();
    framed(&bytes)
}

/// Fails unless the bytes are exactly one reply of this kind and version.
pub(super) fn parse<A: Api>(version: i16, frame: Vec<u8>) -> A::Response {
    let mut bytes = Bytes::from(frame);
    assert_eq!(bytes.get_u32() as usize, bytes.len());
    let header = ResponseHeader::decode(&mut bytes, A::Response::header_version(version)).unwrap();
    let body = A::Response::decode(&mut bytes, version).unwrap();
    assert_eq!((header.correlation_id, bytes.len()), (A::KEY.into(), 0));
    body
}

impl Bench {
    /// A bench that has seen the topics' ids.
    pub(super) fn kafka() -> Self {
        let topic = |(text, id)| {
            metadata_response::MetadataResponseTopic::default().with_name(Some(name(text))).with_topic_id(id)
        };
        let topics = TOPIC_IDS.map(topic).into();
        let mut bench = Self::new(Broker::Kafka);
        bench.exchange(12, &MetadataRequest::default(), &MetadataResponse::default().with_topics(topics));
        bench
    }

    /// Checks that the request passes unchanged, and returns the reply as the subject gets it.
    pub(super) fn exchange<A: Api>(&mut self, version: i16, body: &A, reply: &A::Response) -> A::Response {
        assert_eq!(self.send(request(version, body)), request(version, body));
        parse::<A>(version, self.reply(response::<A>(version, reply)))
    }
}

pub(super) fn batch(offsets: RangeInclusive<i64>, compression: Compression, value: &[u8]) -> Vec<u8> {
    batch_by((-1, -1), false, offsets, compression, value)
}

/// One record of the producer with this id and epoch.
pub(super) fn stamped(producer: (i64, i16), transactional: bool, sequence: i64, value: &str) -> Vec<u8> {
    batch_by(producer, transactional, sequence..=sequence, Compression::None, value.as_bytes())
}

fn batch_by(
    (producer_id, producer_epoch): (i64, i16),
    transactional: bool,
    offsets: RangeInclusive<i64>,
    compression: Compression,
    value: &[u8],
) -> Vec<u8> {
    let record = |offset| Record {
        transactional,
        control: false,
        delete_horizon: false,
        partition_leader_epoch: 0,
        producer_id,
        producer_epoch,
        timestamp_type: TimestampType::Creation,
        offset,
        sequence: offset as i32,
        timestamp: 0,
        key: Some("key".into()),
        value: Some(Bytes::copy_from_slice(value)),
        headers: [(name("tenant"), Some("a".into())), (name("null"), None)].into(),
    };
    let (mut bytes, records) = (BytesMut::new(), offsets.map(record).collect::<Vec<_>>());
    RecordBatchEncoder::encode(&mut bytes, &records, &RecordEncodeOptions { version: 2, compression }).unwrap();
    bytes.into()
}

pub(super) fn fetch(offsets: &[(i32, i64)]) -> FetchRequest {
    let partition = |&(index, offset): &(i32, i64)| {
        fetch_request::FetchPartition::default().with_partition(index).with_fetch_offset(offset)
    };
    let topic = fetch_request::FetchTopic::default().with_topic(name(SOURCE)).with_topic_id(SOURCE_ID);
    FetchRequest::default().with_topics(vec![topic.with_partitions(offsets.iter().map(partition).collect())])
}

pub(super) fn fetched(partition: i32, batches: Vec<u8>) -> FetchResponse {
    let data = fetch_response::PartitionData::default().with_partition_index(partition);
    let topic = fetch_response::FetchableTopicResponse::default().with_topic(name(SOURCE)).with_topic_id(SOURCE_ID);
    FetchResponse::default().with_responses(vec![topic.with_partitions(vec![data.with_records(Some(batches.into()))])])
}

pub(super) fn produce(batches: Vec<u8>) -> ProduceRequest {
    let data = produce_request::PartitionProduceData::default().with_records(Some(batches.into()));
    let topic = produce_request::TopicProduceData::default().with_name(name(DEAD_LETTER)).with_topic_id(DEAD_LETTER_ID);
    ProduceRequest::default().with_acks(-1).with_topic_data(vec![topic.with_partition_data(vec![data])])
}

pub(super) fn produced(code: i16) -> ProduceResponse {
    let partitions = vec![produce_response::PartitionProduceResponse::default().with_error_code(code)];
    let topic = produce_response::TopicProduceResponse::default().with_partition_responses(partitions);
    ProduceResponse::default().with_responses(vec![topic.with_name(name(DEAD_LETTER)).with_topic_id(DEAD_LETTER_ID)])
}

/// Writes to the first partition of each topic.
pub(super) fn produce_to<const N: usize>(topics: [(&str, Vec<u8>); N]) -> ProduceRequest {
    let topic = |(text, batches): (&str, Vec<u8>)| {
        let topic = produce(batches).topic_data.remove(0);
        topic.with_name(TopicName(text.to_owned().into())).with_topic_id(id_of(text))
    };
    ProduceRequest::default().with_acks(-1).with_topic_data(topics.map(topic).into())
}

pub(super) fn produced_to<const N: usize>(topics: [(&'static str, i16); N]) -> ProduceResponse {
    let topic = |(text, code)| produced(code).responses.remove(0).with_name(name(text)).with_topic_id(id_of(text));
    ProduceResponse::default().with_responses(topics.map(topic).into())
}

fn id_of(topic: &str) -> Uuid {
    TOPIC_IDS.iter().find(|(text, _)| *text == topic).map_or(Uuid::nil(), |(_, id)| *id)
}

/// Commits this offset to the first partition, in a transaction.
pub(super) fn transaction_commit(group: &str, topic: &str, offset: i64) -> TxnOffsetCommitRequest {
    use kafka::txn_offset_commit_request::{
        TxnOffsetCommitRequestPartition as Partition, TxnOffsetCommitRequestTopic as Topic,
    };
    let topic = Topic::default().with_name(TopicName(topic.to_owned().into()));
    let topic = topic.with_partitions(vec![Partition::default().with_committed_offset(offset)]);
    let request = TxnOffsetCommitRequest::default().with_transactional_id(name(TRANSACTION));
    request.with_group_id(GroupId(group.to_owned().into())).with_topics(vec![topic])
}

pub(super) fn transaction_committed(code: i16) -> TxnOffsetCommitResponse {
    use kafka::txn_offset_commit_response::{
        TxnOffsetCommitResponsePartition as Partition, TxnOffsetCommitResponseTopic as Topic,
    };
    let topic =
        Topic::default().with_name(name(SOURCE)).with_partitions(vec![Partition::default().with_error_code(code)]);
    TxnOffsetCommitResponse::default().with_topics(vec![topic])
}

pub(super) fn transactions_init() -> InitProducerIdRequest {
    InitProducerIdRequest::default().with_transactional_id(Some(name(TRANSACTION))).with_transaction_timeout_ms(60_000)
}

pub(super) fn transaction_end(commits: bool) -> EndTxnRequest {
    EndTxnRequest::default().with_transactional_id(name(TRANSACTION)).with_committed(commits)
}

pub(super) fn enlisted(request: u64) -> Wire {
    Wire::Enlisted { request, transaction: TRANSACTION.to_owned() }
}

pub(super) fn ending(request: u64, commits: bool) -> Wire {
    Wire::TransactionEnding { request, transaction: TRANSACTION.to_owned(), commits }
}

pub(super) fn transactions_reset() -> Wire {
    Wire::TransactionsReset { transaction: TRANSACTION.to_owned() }
}

/// Commits these offsets to partitions 0, 1 and so on, of another topic and of the source.
pub(super) fn commit(offsets: &[i64]) -> OffsetCommitRequest {
    use kafka::offset_commit_request::{OffsetCommitRequestPartition as Partition, OffsetCommitRequestTopic as Topic};
    let partition = |(index, &offset)| Partition::default().with_partition_index(index).with_committed_offset(offset);
    let topic = Topic::default().with_partitions((0..).zip(offsets).map(partition).collect());
    let topics = ["other", SOURCE].map(|text| topic.clone().with_name(name(text)));
    OffsetCommitRequest::default().with_group_id(name(GROUP)).with_topics(topics.into())
}

pub(super) fn committed(codes: &[i16]) -> OffsetCommitResponse {
    use kafka::offset_commit_response::{OffsetCommitResponsePartition as Partition, OffsetCommitResponseTopic};
    let partition = |(index, &code)| Partition::default().with_partition_index(index).with_error_code(code);
    let topic = OffsetCommitResponseTopic::default().with_partitions((0..).zip(codes).map(partition).collect());
    OffsetCommitResponse::default().with_topics(["other", SOURCE].map(|it| topic.clone().with_name(name(it))).into())
}

pub(super) fn offset_lookup(version: i16) -> OffsetFetchRequest {
    use kafka::offset_fetch_request::{OffsetFetchRequestGroup, OffsetFetchRequestTopic, OffsetFetchRequestTopics};
    if version < 8 {
        let topic = OffsetFetchRequestTopic::default().with_name(name(SOURCE)).with_partition_indexes(vec![0]);
        return OffsetFetchRequest::default().with_group_id(name(GROUP)).with_topics(Some(vec![topic]));
    }
    let topic = OffsetFetchRequestTopics::default().with_name(name(SOURCE)).with_partition_indexes(vec![0]);
    let group = OffsetFetchRequestGroup::default().with_topics(Some(vec![topic]));
    OffsetFetchRequest::default().with_groups(["other", GROUP].map(|it| group.clone().with_group_id(name(it))).into())
}

pub(super) fn heartbeat() -> HeartbeatRequest {
    HeartbeatRequest::default().with_group_id(name(GROUP))
}

pub(super) fn consumer_heartbeat(epoch: i32) -> ConsumerGroupHeartbeatRequest {
    ConsumerGroupHeartbeatRequest::default().with_group_id(name(GROUP)).with_member_epoch(epoch)
}

fn pair<A: Api>(version: i16, body: A, reply: A::Response) -> (Vec<u8>, Vec<u8>) {
    (request(version, &body), response::<A>(version, &reply))
}

/// Requests of every shape that has a transactional id, each with a reply.
pub(super) fn transaction_exchanges() -> Vec<(Vec<u8>, Vec<u8>)> {
    let lookup = FindCoordinatorRequest::default().with_key_type(1);
    let mut all = vec![
        pair(2, lookup.clone().with_key(name(TRANSACTION)), Default::default()),
        pair(6, lookup.with_coordinator_keys(vec![name(TRANSACTION)]), Default::default()),
        pair(
            3,
            AddPartitionsToTxnRequest::default().with_v3_and_below_transactional_id(name(TRANSACTION)),
            Default::default(),
        ),
        pair(0, AddOffsetsToTxnRequest::default().with_transactional_id(name(TRANSACTION)), Default::default()),
    ];
    for (version, produce_version) in [(0, 3), (2, 7), (3, 12), (5, 13)] {
        let records = stamped((7, 0), true, 0, "ackid-m000001");
        let write = produce_to([(OUTPUT, records.clone()), (DEAD_LETTER, records)])
            .with_transactional_id(Some(name(TRANSACTION)));
        all.extend([
            pair(version, transactions_init(), Default::default()),
            pair(produce_version, write, produced_to([(OUTPUT, 0), (DEAD_LETTER, 0)])),
            pair(version, transaction_commit(GROUP, SOURCE, 1), transaction_committed(0)),
            pair(version, transaction_end(true), Default::default()),
        ]);
    }
    all
}

/// Requests of every other shape that the tap reads.
pub(super) fn exchanges() -> Vec<(Vec<u8>, Vec<u8>)> {
    let mut all = vec![
        pair(3, ApiVersionsRequest::default(), Default::default()),
        pair(1, SaslHandshakeRequest::default(), Default::default()),
        pair(2, SaslAuthenticateRequest::default(), Default::default()),
        pair(9, JoinGroupRequest::default().with_group_id(name(GROUP)), Default::default()),
        pair(3, SyncGroupRequest::default().with_group_id(name(GROUP)), Default::default()),
        pair(4, heartbeat(), Default::default()),
        pair(1, consumer_heartbeat(1), Default::default()),
    ];
    let records = batch(0..=2, Compression::None, b"x");
    all.extend([4, 11, 12, 18].map(|version| pair(version, fetch(&[(0, 1), (1, 2)]), fetched(0, records.clone()))));
    all.extend([2, 7, 9].map(|version| pair(version, commit(&[1, 2]), committed(&[0, 22]))));
    all.extend([1, 7, 9].map(|version| pair(version, offset_lookup(version), Default::default())));
    let letters = CODECS.into_iter().zip([3, 7, 9, 12, 13]);
    all.extend(letters.map(|(codec, version)| pair(version, produce(batch(0..=1, codec, b"x")), produced(0))));
    all.push(pair(9, produce_to([(OUTPUT, stamped((7, 0), false, 0, "ackid-m000001"))]), produced_to([(OUTPUT, 0)])));
    all
}
