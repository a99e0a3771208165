//! The tap between real clients and real brokers.

use std::time::Duration;

use async_nats::jetstream::{self, AckKind, consumer::pull, message::PublishMessage};
use futures::StreamExt;
use rdkafka::{
    Message,
    consumer::{CommitMode, Consumer, StreamConsumer},
    producer::{FutureProducer, FutureRecord},
};
use tempfile::TempDir;
use tokio::{task::block_in_place, time::timeout};

use super::{Seen::*, rig::*, *};
use crate::{
    messages::Catalogue,
    model::{AckPolicy, ConnectionFault, Content, GroupProtocol},
};

async fn librdkafka(rig: Rig, protocol: GroupProtocol, codec: &str) {
    let names = rig.booking.names();
    let mut config = rig.client();
    let producer: FutureProducer =
        config.clone().set("enable.idempotence", "true").set("compression.type", codec).create().unwrap();
    config.set("group.id", &names.group).set("auto.offset.reset", "earliest").set("enable.auto.commit", "false");
    match protocol {
        GroupProtocol::Eager => config.set("partition.assignment.strategy", "range"),
        GroupProtocol::Cooperative => config.set("partition.assignment.strategy", "cooperative-sticky"),
        GroupProtocol::Consumer => config.set("group.protocol", "consumer"),
    };
    let consumer: StreamConsumer = config.create().unwrap();
    rig.arm(Request::OffsetLookup, Action::Refuse { code: 14 });
    rig.arm(Request::Fetch, Action::Refuse { code: 6 });
    consumer.subscribe(&[&names.inputs.sources[0]]).unwrap();
    let message = timeout(PATIENCE, consumer.recv()).await.unwrap().unwrap();
    assert_eq!(message.offset(), 0);

    rig.arm(Request::Settlement, Action::Refuse { code: 28 });
    assert!(block_in_place(|| consumer.commit_message(&message, CommitMode::Sync)).is_err());
    assert_eq!(rig.booking.observe(&names.group).await.unwrap()[0].next.iter().find(|next| next.offset > 0), None);
    block_in_place(|| consumer.commit_message(&message, CommitMode::Sync)).unwrap();

    rig.arm(Request::DeadLetter, Action::Refuse { code: 19 });
    rig.arm(Request::DeadLetter, Action::DropReply);
    let body = "compressible ".repeat(500);
    let letter = FutureRecord::to(names.dead_letter.as_ref().unwrap()).key("key").payload(&body);
    producer.send(letter, PATIENCE).await.unwrap();
    let content = Content::of(body.as_bytes(), Some(b"key"), []);
    assert_eq!(
        rig.booking.dead_letters(&Catalogue::new(&Default::default())).await.unwrap(),
        std::slice::from_ref(&content)
    );

    let is_assigned = |seen: &Seen| match seen {
        Saw(Wire::Assigned { partitions, protocol: used, .. }) => *partitions == [0] && *used == protocol,
        _ => false,
    };
    assert!(seen(&rig.recorder, 0).iter().any(is_assigned));
    rig.saw([
        Wire::LoginAccepted,
        Wire::Fetched { from: Position { partition: 0, offset: 0 } },
        delivered(0, 0, 2, 0),
        answered(1, Some("InvalidCommitOffsetSize (28)"), false),
        settled(2, 0, 1, SettlementKind::Commit),
        answered(2, None, false),
        answered(3, Some("NotEnoughReplicas (19)"), false),
        answered(4, None, true),
        Wire::DeadLetterSent { request: 5, content, unreplicated: false },
        answered(5, None, false),
    ]);
    drop(message);
    block_in_place(|| drop((consumer, producer)));
    rig.booking.close().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn librdkafka_is_followed_in_every_group_protocol() {
    let logs = TempDir::new().unwrap();
    let stack = stack(Broker::Kafka, &logs).await;
    for (protocol, codec) in
        [(GroupProtocol::Eager, "snappy"), (GroupProtocol::Cooperative, "lz4"), (GroupProtocol::Consumer, "zstd")]
    {
        librdkafka(Rig::new(&stack, Broker::Kafka, &logs, codec).await, protocol, codec).await;
    }
    stack.stop().await;
}

#[tokio::test]
async fn async_nats_is_followed() {
    let logs = TempDir::new().unwrap();
    let stack = stack(Broker::Nats, &logs).await;
    let rig = Rig::new(&stack, Broker::Nats, &logs, "orders").await;
    let names = rig.booking.names();
    let login = names.login.clone().unwrap();
    let connect = |password: &str| {
        let options = async_nats::ConnectOptions::with_user_and_password(login.username.clone(), password.to_owned());
        options.connection_timeout(PATIENCE).request_timeout(Some(PATIENCE)).connect(rig.address.to_string())
    };
    assert!(connect("wrong").await.is_err());
    rig.saw([Wire::LoginRejected]);
    rig.tap.inject_connection(FAULT, ConnectionFault::Refuse, None).unwrap();
    assert!(connect(&login.password).await.is_err());
    rig.tap.heal(FAULT).unwrap();

    let mut context = jetstream::new(connect(&login.password).await.unwrap());
    context.set_timeout(PATIENCE);
    let durable_name = Some(names.group.clone());
    let config = pull::Config { durable_name, max_deliver: 4, ack_wait: PATIENCE, ..Default::default() };
    let consumer = context.create_consumer_on_stream(config, &names.inputs.sources[0]).await.unwrap();
    let mut messages = consumer.messages().await.unwrap();
    let mut next = async || timeout(PATIENCE, messages.next()).await.unwrap().unwrap().unwrap();
    next().await.double_ack().await.unwrap();
    next().await.ack_with(AckKind::Term).await.unwrap();
    next().await.ack_with(AckKind::Nak(Some(Duration::from_millis(20)))).await.unwrap();
    next().await.ack_with(AckKind::Progress).await.unwrap();

    rig.arm(Request::DeadLetter, Action::Refuse { code: 0 });
    let write = async || context.publish(names.dead_letter.clone().unwrap(), "body".into()).await.unwrap().await;
    assert!(write().await.is_err());
    write().await.unwrap();
    let content = Content::of(b"body", None, []);
    assert_eq!(
        rig.booking.dead_letters(&Catalogue::new(&Default::default())).await.unwrap(),
        std::slice::from_ref(&content)
    );

    rig.arm(Request::Output, Action::Refuse { code: 0 });
    let output = async |body: &'static str| {
        let message = PublishMessage::build().payload(body.into()).message_id(body);
        context.send_publish(names.output.clone().unwrap(), message).await.unwrap().await.map(|ack| ack.duplicate)
    };
    assert!(output("ackid-m000001").await.is_err());
    for (body, is_duplicate) in
        [("ackid-m000001", false), ("ackid-m000001", true), ("nobody's", false), ("ackid-m000002 ackid-m000001", false)]
    {
        assert_eq!(output(body).await.unwrap(), is_duplicate);
    }
    assert_eq!(rig.outputs().await, [1, 2, 1]);
    rig.saw([
        answered(5, Some("refused by an injected fault"), false),
        answered(7, None, false),
        output_sent(8, &[2, 1], false),
    ]);
    rig.saw([
        Wire::LoginAccepted,
        Wire::Consumer { name: names.group.clone(), acks: AckPolicy::Explicit, max_deliver: 4, ack_wait_ms: 120_000 },
        Wire::Listening,
        delivered(0, 1, 1, 1),
        settled(1, 0, 1, SettlementKind::Ack),
        answered(1, None, false),
        settled(2, 0, 2, SettlementKind::Term),
        Wire::Nak { partition: 0, offset: 3, delay_ms: 20 },
        delivered(0, 3, 3, 2),
        Wire::InProgress { partition: 0, offset: 3 },
        answered(3, Some("refused by an injected fault"), false),
        Wire::DeadLetterSent { request: 4, content, unreplicated: false },
        answered(4, None, false),
    ]);
    rig.booking.close().await;
    stack.stop().await;
}
