//! Writes and reads records as bytes, since client libraries take header names as text.

use bytes::{BufMut, Bytes};
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{FetchRequest, ProduceRequest, RequestHeader, ResponseHeader, TopicName};
use kafka_protocol::protocol::{Decodable, Encodable, Request};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::Topics;
use crate::probe::until;

/// Both requests have it, with the plain form of the headers.
const VERSION: i16 = 7;

async fn ask<R: Request>(topics: &Topics, request: R) -> R::Response {
    let mut frame = Vec::new();
    RequestHeader::default()
        .with_request_api_key(R::KEY)
        .with_request_api_version(VERSION)
        .encode(&mut frame, 1)
        .unwrap();
    request.encode(&mut frame, VERSION).unwrap();
    let mut socket = TcpStream::connect(topics.address).await.unwrap();
    socket.write_u32(frame.len() as u32).await.unwrap();
    socket.write_all(&frame).await.unwrap();
    let mut reply = vec![0; socket.read_u32().await.unwrap() as usize];
    socket.read_exact(&mut reply).await.unwrap();
    let mut reply = Bytes::from(reply);
    ResponseHeader::decode(&mut reply, 0).unwrap();
    R::Response::decode(&mut reply, VERSION).unwrap()
}

/// A batch of one short record.
fn batch(payload: &[u8], header: &[u8]) -> Bytes {
    // No attributes, deltas or key; then the payload and one header.
    let record = [&[0, 0, 0, 1, payload.len() as u8 * 2], payload, &[2], header].concat();
    // No attributes or last delta, no timestamps, no producer, and a count of one.
    let checked = [&[0; 6][..], &[0xff; 30], &[0, 0, 0, 1, record.len() as u8 * 2], &record].concat();
    let mut batch = vec![0; 8];
    batch.put_u32(checked.len() as u32 + 9);
    batch.put_i32(-1);
    batch.put_u8(2);
    batch.put_u32(crc32c::crc32c(&checked));
    batch.extend(checked);
    batch.into()
}

pub(super) async fn publish_with_header(topics: &Topics, payload: &[u8], header: &[u8]) {
    let partition = PartitionProduceData::default().with_records(Some(batch(payload, header)));
    let topic =
        TopicProduceData::default().with_name(TopicName(topics.source.into())).with_partition_data(vec![partition]);
    let request = ProduceRequest::default().with_acks(-1).with_timeout_ms(30_000).with_topic_data(vec![topic]);
    until("the partition's leader", async || {
        (ask(topics, request.clone()).await.responses[0].partition_responses[0].error_code == 0).then_some(())
    })
    .await;
}

pub(super) async fn fetch(topics: &Topics, name: &str) -> Bytes {
    let partition = FetchPartition::default().with_partition_max_bytes(1 << 20);
    let topic = FetchTopic::default().with_topic(TopicName(name.to_owned().into())).with_partitions(vec![partition]);
    ask(topics, FetchRequest::default().with_topics(vec![topic])).await.responses[0].partitions[0]
        .records
        .take()
        .unwrap()
}
