//! The tap between real clients and real brokers.

use std::{net::SocketAddr, time::Duration};

use async_nats::jetstream::{self, AckKind, consumer::pull};
use futures::StreamExt;
use rdkafka::{
    ClientConfig, Message,
    consumer::{CommitMode, Consumer, StreamConsumer},
    producer::{FutureProducer, FutureRecord},
};
use tempfile::TempDir;
use tokio::{task::block_in_place, time::timeout};

use super::{Seen::*, *};
use crate::{
    brokers::{
        booking::Booking,
        registry::driver_of,
        request::{BookingRequest, Outgoing, PublishOptions},
        stack::{Stack, StackOptions},
    },
    messages::Catalogue,
    model::{AckPolicy, ConnectionFault, Content, GroupProtocol, LoginMethod},
    rig::{Backend, tap::Tap},
};

const PATIENCE: Duration = Duration::from_secs(120);

async fn stack(broker: Broker, logs: &TempDir) -> Stack {
    let notify = Arc::new(|_: &str| {});
    let options = StackOptions {
        backend: Backend::Local,
        attach: None,
        nodes: Default::default(),
        logs: logs.path().into(),
        notify,
    };
    Stack::start(options, &[broker]).await.unwrap_or_else(|error| panic!("{error}"))
}

/// A tapped source that holds three messages, behind a login.
struct Rig {
    booking: Booking,
    tap: Tap,
    recorder: Recorder,
    address: SocketAddr,
}

impl Rig {
    async fn new(stack: &Stack, broker: Broker, logs: &TempDir, hint: &str) -> Self {
        let (source_hint, logs) = (hint.to_owned(), logs.path().join(hint));
        let request = BookingRequest {
            broker,
            partitions: 1,
            login: Some(LoginMethod::Password),
            free_sources: 1,
            dead_letter: true,
            output: None,
            own_broker: false,
            fixed: Default::default(),
            source_hint,
            logs,
        };
        let booking = stack.book(request).await.unwrap();
        let message = Outgoing { feed: 0, partition: 0, key: None, body: Some("body".into()), headers: Vec::new() };
        booking.publish(vec![message; 3], PublishOptions::default()).await.unwrap();
        let (names, recorder) = (booking.names().clone(), Recorder::in_memory());
        let upstream = booking.nodes().iter().map(|node| (node.id, node.address)).collect();

        let tap = Tap::new(
            driver_of(broker).dialect(),
            TapConfig {
                upstream,
                dead_letter: names.dead_letter,
                ..TapConfig::plain(&names.inputs.sources[0], recorder.clone())
            },
        );
        let address = tap.open(PROCESS, &names.group).await.unwrap()[0];
        Self { booking, tap, recorder, address }
    }

    fn arm(&self, request: Request, action: Action) {
        self.tap.inject_request(FAULT, RequestFault { request, action, times: Some(1) }, None);
    }

    #[track_caller]
    fn saw(&self, wires: impl IntoIterator<Item = Wire>) {
        let events = seen(&self.recorder, 0);
        for wire in wires {
            assert!(events.contains(&Saw(wire.clone())), "no {wire:?} in {events:#?}");
        }
        assert!(!events.iter().any(|seen| matches!(seen, Saw(Wire::Garbage { .. } | Wire::OutOfScope { .. }))));
        assert!(!format!("{events:?}").contains(&self.booking.names().login.as_ref().unwrap().password));
    }
}

async fn librdkafka(rig: Rig, protocol: GroupProtocol, codec: &str) {
    let names = rig.booking.names();
    let login = names.login.as_ref().unwrap();
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", rig.address.to_string()).set("security.protocol", "sasl_plaintext");
    config.set("sasl.mechanism", "SCRAM-SHA-256");
    config.set("sasl.username", &login.username).set("sasl.password", &login.password);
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
