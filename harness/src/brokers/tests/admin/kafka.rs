//! A Kafka booking, as librdkafka sees it. Kafka is slow to start, so one test runs every case side by side.

use std::time::Duration;

use rdkafka::{
    ClientConfig, Message, Offset, TopicPartitionList,
    consumer::{CommitMode, Consumer, StreamConsumer},
    error::{KafkaError, RDKafkaErrorCode},
    producer::{FutureProducer, FutureRecord},
};

use super::*;
use crate::{
    brokers::{
        booking::Booking,
        request::{Names, PublishOptions},
        stack::Attach,
    },
    messages::Catalogue,
    model::{Broker, BrokerFault, Codec, GroupState, LoginMethod, Transaction},
    rig::StackError,
};

/// There is no tap here to rewrite addresses, so only the first connection passes the proxy.
fn config(booking: &Booking) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", booking.nodes()[0].address.to_string());
    if let Some(login) = &booking.names().login {
        config.set("security.protocol", "sasl_plaintext").set("sasl.mechanism", "SCRAM-SHA-256");
        config.set("sasl.username", &login.username).set("sasl.password", &login.password);
    }
    config
}

fn consumer(booking: &Booking, protocol: &str) -> StreamConsumer {
    let mut config = config(booking);
    config.set("group.id", &booking.names().group).set("group.protocol", protocol);
    config.set("auto.offset.reset", "earliest").set("enable.auto.commit", "false").create().unwrap()
}

fn reader(booking: &Booking) -> StreamConsumer {
    let consumer = consumer(booking, "classic");
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_offset(&booking.names().inputs.sources[0], 0, Offset::Beginning).unwrap();
    consumer.assign(&partitions).unwrap();
    consumer
}

async fn next(consumer: &StreamConsumer) -> std::result::Result<(i64, Vec<u8>), RDKafkaErrorCode> {
    match tokio::time::timeout(Duration::from_secs(120), consumer.recv()).await.unwrap() {
        Ok(message) => Ok((message.offset(), message.payload().unwrap_or_default().to_vec())),
        Err(error) => Err(error.rdkafka_error_code().unwrap()),
    }
}

async fn write_dead_letter(booking: &Booking, body: &[u8]) -> std::result::Result<(), KafkaError> {
    let producer: FutureProducer = config(booking).set("enable.idempotence", "true").create().unwrap();
    let record = FutureRecord::to(booking.names().dead_letter.as_ref().unwrap()).key("order-1").payload(body);
    producer.send(record, Duration::ZERO).await.map(drop).map_err(|(error, _)| error)
}

#[tokio::test(flavor = "multi_thread")]
async fn bookings_work_side_by_side() {
    let rig = Rig::start(Broker::Kafka).await;
    tokio::join!(batches(&rig), access(&rig), restart(&rig), partitions(&rig), named(&rig));
    rig.stack.stop().await;
}

async fn batches(rig: &Rig) {
    let booking = rig.book(Broker::Kafka, |_| {}).await.unwrap();
    let publish = async |codec, transaction| {
        let options = PublishOptions { codec, transaction };
        booking.publish(vec![message(0, "a"), message(0, "b")], options).await.unwrap()[0].offset
    };
    for (first, codec) in [(0, Codec::Gzip), (2, Codec::Snappy), (4, Codec::Lz4), (6, Codec::Zstd)] {
        assert_eq!(publish(Some(codec), None).await, first);
    }
    assert_eq!(publish(None, Some(Transaction::Aborted)).await, 8);
    assert_eq!(publish(None, Some(Transaction::Committed)).await, 11, "the marker took an offset");
    assert_eq!(booking.stored().await.unwrap(), [(at(0, 0), 14)]);
    let consumer = reader(&booking);
    for first in [0, 2, 4, 6, 11] {
        assert_eq!(next(&consumer).await, Ok((first, b"a".into())));
        assert_eq!(next(&consumer).await, Ok((first + 1, b"b".into())));
    }
}

async fn partitions(rig: &Rig) {
    let booking = rig.book(Broker::Kafka, |request| request.partitions = 2).await.unwrap();
    booking.grow(3).await.unwrap();
    let large = || message(2, vec![7; 900_000]);
    let messages = vec![large(), message(0, "a"), large(), message(2, "b"), message(0, "c")];
    let positions = booking.publish(messages, PublishOptions::default()).await.unwrap();
    assert_eq!(positions, [at(2, 0), at(0, 0), at(2, 1), at(2, 2), at(0, 1)]);
    booking.truncate().await.unwrap();
    assert_eq!(booking.stored().await.unwrap(), [(at(0, 2), 2), (at(1, 0), 0), (at(2, 3), 3)]);

    // More than one fetch holds.
    for _ in 0..6 {
        write_dead_letter(&booking, &[7; 900_000]).await.unwrap();
    }
    let letters = booking.dead_letters(&Catalogue::new(&Default::default())).await.unwrap();
    assert_eq!((letters.len(), letters[5].body.size, letters[5].key.as_deref()), (6, 900_000, Some("order-1")));
}

async fn access(rig: &Rig) {
    let booking = rig.book(Broker::Kafka, |request| request.login = Some(LoginMethod::Password)).await.unwrap();
    booking.publish(vec![message(0, "a")], PublishOptions::default()).await.unwrap();
    let live = reader(&booking);
    assert_eq!(next(&live).await, Ok((0, b"a".into())));

    booking.begin_broker_fault(BrokerFault::RevokePassword).await.unwrap();
    assert_eq!(next(&reader(&booking)).await, Err(RDKafkaErrorCode::Authentication));
    booking.publish(vec![message(0, "b")], PublishOptions::default()).await.unwrap();
    assert_eq!(next(&live).await, Ok((1, b"b".into())), "a live connection outlasts its password");
    booking.end_broker_fault(BrokerFault::RevokePassword).await.unwrap();

    booking.begin_broker_fault(BrokerFault::Deny).await.unwrap();
    assert_eq!(next(&reader(&booking)).await, Err(RDKafkaErrorCode::TopicAuthorizationFailed));
    booking.end_broker_fault(BrokerFault::Deny).await.unwrap();
    assert_eq!(next(&reader(&booking)).await, Ok((0, b"a".into())));

    booking.begin_broker_fault(BrokerFault::DenyDeadLetter).await.unwrap();
    let refusal = write_dead_letter(&booking, b"refused").await.unwrap_err();
    assert_eq!(refusal.rdkafka_error_code(), Some(RDKafkaErrorCode::TopicAuthorizationFailed));
    booking.end_broker_fault(BrokerFault::DenyDeadLetter).await.unwrap();
    write_dead_letter(&booking, b"stored").await.unwrap();
    assert_eq!(booking.dead_letters(&Catalogue::new(&Default::default())).await.unwrap().len(), 1);
    booking.close().await;
}

async fn restart(rig: &Rig) {
    let booking = rig
        .book(Broker::Kafka, |request| (request.own_broker, request.login) = (true, Some(LoginMethod::Password)))
        .await
        .unwrap();
    let Names { inputs, group, .. } = booking.names();
    let source = &inputs.sources[0];
    assert_eq!(booking.observe(group).await.unwrap()[0], GroupState::default());
    booking.publish(vec![message(0, "a")], PublishOptions::default()).await.unwrap();
    let member = consumer(&booking, "consumer");
    member.subscribe(&[source]).unwrap();
    assert_eq!(next(&member).await, Ok((0, b"a".into())));
    member.commit_consumer_state(CommitMode::Sync).unwrap();
    drop(member);

    booking.begin_broker_fault(BrokerFault::KillBroker).await.unwrap();
    assert!(booking.observe(group).await.is_err());
    booking.health().await.unwrap();
    booking.end_broker_fault(BrokerFault::KillBroker).await.unwrap();
    assert_eq!(booking.observe(group).await.unwrap()[0].next, [at(0, 1)]);
    assert_eq!(booking.publish(vec![message(0, "b")], PublishOptions::default()).await.unwrap(), [at(0, 1)]);
    assert_eq!(next(&reader(&booking)).await, Ok((0, b"a".into())));
    booking.close().await;
}

async fn named(owner: &Rig) {
    let theirs = owner.book(Broker::Kafka, |_| {}).await.unwrap();
    let attach = Attach::Brokers([(Broker::Kafka, theirs.nodes()[0].address.to_string())].into());
    let rig = Rig::with(Some(attach), Broker::Kafka).await.unwrap();
    assert!(matches!(
        rig.book(Broker::Kafka, |own| own.login = Some(LoginMethod::Password)).await,
        Err(StackError::Unsupported(_))
    ));
    let booking = rig.book(Broker::Kafka, |_| {}).await.unwrap();
    booking.publish(vec![message(0, "a")], PublishOptions::default()).await.unwrap();
    assert_eq!(next(&reader(&booking)).await, Ok((0, b"a".into())));

    let source = booking.names().inputs.sources[0].clone();
    booking.close().await;
    rig.stack.stop().await;
    let observer = consumer(&theirs, "classic");
    eventually("the topics to go", || async {
        let metadata = observer.fetch_metadata(None, Duration::from_secs(60)).unwrap();
        let exists = |name: &str| metadata.topics().iter().any(|topic| topic.name().starts_with(name));
        exists(&theirs.names().inputs.sources[0]) && !exists(&source)
    })
    .await;
}
