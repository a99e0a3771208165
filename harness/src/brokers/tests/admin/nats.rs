//! A NATS booking, as an ordinary client behind its proxy sees it.

use async_nats::{
    Client, ConnectError, ConnectErrorKind, ConnectOptions, Event, ServerError,
    jetstream::{self, consumer::pull},
};
use futures::StreamExt;
use nix::sys::signal::Signal;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::*;
use crate::{
    brokers::{
        booking::Booking,
        nats::{OwnServers, connect},
        request::{Names, Outgoing, PublishOptions},
        stack::Attach,
    },
    messages::Catalogue,
    model::{Broker, BrokerFault, GroupState, LoginMethod},
    rig::StackError,
};

/// A client with the subject's login, and the errors that the server sends it.
async fn subject(booking: &Booking) -> std::result::Result<(Client, UnboundedReceiver<ServerError>), ConnectError> {
    let (errors, received) = unbounded_channel();
    let mut options = ConnectOptions::new().event_callback(move |event| {
        if let Event::ServerError(error) = event {
            let _ = errors.send(error);
        }
        async {}
    });
    if let Some(login) = booking.names().login.clone() {
        options = options.user_and_password(login.username, login.password);
    }
    Ok((options.connect(booking.nodes()[0].address.to_string()).await?, received))
}

async fn ack_one(booking: &Booking) {
    let Names { inputs, group, .. } = booking.names();
    let source = &inputs.sources[0];
    let config = pull::Config { durable_name: Some(group.clone()), ..Default::default() };
    let jetstream = jetstream::new(subject(booking).await.unwrap().0);
    let consumer = jetstream.create_consumer_on_stream(config, source).await.unwrap();
    let mut batch = consumer.batch().max_messages(1).messages().await.unwrap();
    batch.next().await.unwrap().unwrap().double_ack().await.unwrap();
}

#[tokio::test]
async fn a_restart_keeps_messages_and_the_latest_ack() {
    let rig = Rig::start(Broker::Nats).await;
    let booking = rig.book(Broker::Nats, |request| request.own_broker = true).await.unwrap();
    let group = &booking.names().group;
    assert_eq!(booking.observe(group).await.unwrap()[0], GroupState::default());
    let empty = Outgoing::default();
    let messages = vec![message(0, "a"), empty, message(0, vec![7; 900_000])];
    assert_eq!(booking.publish(messages, PublishOptions::default()).await.unwrap(), [at(0, 1), at(0, 2), at(0, 3)]);
    ack_one(&booking).await;
    ack_one(&booking).await;

    booking.begin_broker_fault(BrokerFault::KillBroker).await.unwrap();
    assert!(subject(&booking).await.is_err());
    booking.health().await.unwrap();
    booking.end_broker_fault(BrokerFault::KillBroker).await.unwrap();
    assert_eq!(
        booking.observe(group).await.unwrap()[0],
        GroupState { next: vec![at(0, 3)], delivered: 2, awaiting_ack: 0 }
    );
    assert_eq!(booking.publish(vec![message(0, "d")], PublishOptions::default()).await.unwrap(), [at(0, 4)]);
    ack_one(&booking).await;

    booking.truncate().await.unwrap();
    assert_eq!(booking.stored().await.unwrap(), [(at(0, 5), 5)]);
    booking.close().await;
    rig.stack.stop().await;
}

#[tokio::test]
async fn access_is_withdrawn_from_live_connections_and_restored() {
    let rig = Rig::start(Broker::Nats).await;
    let booking = rig.book(Broker::Nats, |request| request.login = Some(LoginMethod::Password)).await.unwrap();
    let Names { inputs, group, dead_letter, .. } = booking.names();
    let source = &inputs.sources[0];
    let dead_letter = dead_letter.clone().unwrap();
    let (client, mut errors) = subject(&booking).await.unwrap();
    let pull = format!("$JS.API.CONSUMER.MSG.NEXT.{source}.{group}");
    for (fault, forbidden) in [(BrokerFault::Deny, &pull), (BrokerFault::DenyDeadLetter, &dead_letter)] {
        booking.begin_broker_fault(fault).await.unwrap();
        client.publish(forbidden.clone(), "refused".into()).await.unwrap();
        let error = errors.recv().await.unwrap().to_string().to_lowercase();
        assert!(error.contains("permissions violation") && error.contains(&forbidden.to_lowercase()), "{error}");
        booking.end_broker_fault(fault).await.unwrap();
    }
    let mut headers = async_nats::HeaderMap::new();
    headers.insert("tenant-id", "acme");
    jetstream::new(client).publish_with_headers(dead_letter, headers, "stored".into()).await.unwrap().await.unwrap();
    let letters = booking.dead_letters(&Catalogue::new(&Default::default())).await.unwrap();
    assert_eq!((letters.len(), letters[0].body.size, letters[0].header("tenant-id")), (1, 6, Some("acme")));
    assert_eq!(booking.stored().await.unwrap(), [(at(0, 1), 1)], "the source does not capture dead letters");

    booking.begin_broker_fault(BrokerFault::RevokePassword).await.unwrap();
    assert_eq!(subject(&booking).await.unwrap_err().kind(), ConnectErrorKind::AuthorizationViolation);
    booking.publish(vec![message(0, "a")], PublishOptions::default()).await.unwrap();
    booking.end_broker_fault(BrokerFault::RevokePassword).await.unwrap();
    ack_one(&booking).await;
    rig.stack.stop().await;
}

#[tokio::test]
async fn a_server_that_ends_unasked_is_named_with_its_log() {
    let rig = Rig::start(Broker::Nats).await;
    let host = rig.stack.host.as_ref().unwrap();
    let booking = rig.book(Broker::Nats, |_| {}).await.unwrap();
    let own = OwnServers::start(host, rig.logs.path(), Default::default(), booking.names()).await.unwrap();
    let server = &own.fleet.servers[0];
    server.stop(Signal::SIGKILL).await.unwrap();
    server.alive().await.unwrap();
    server.configure("no_such_setting: 1\n").await.unwrap();
    server.start_again().await.unwrap();

    let death = server.ready(|| async { Err::<(), _>(StackError::Pending("ever")) }).await.unwrap_err().to_string();
    assert!(death.starts_with("nats-server died (exit status: 1)") && death.contains("no_such_setting"), "{death}");
    rig.stack.stop().await;
}

#[tokio::test]
async fn on_a_named_server_only_its_own_streams_come_and_go() {
    let owner = Rig::start(Broker::Nats).await;
    let theirs = owner.book(Broker::Nats, |request| request.dead_letter = false).await.unwrap();
    let jetstream = jetstream::new(subject(&theirs).await.unwrap().0);
    let streams = async || jetstream.stream_names().map(|name| name.unwrap()).collect::<Vec<_>>().await;
    let attach = Attach::Brokers([(Broker::Nats, format!("nats://{}", theirs.nodes()[0].address))].into());
    let rig = Rig::with(Some(attach), Broker::Nats).await.unwrap();
    assert!(matches!(
        rig.book(Broker::Nats, |own| own.login = Some(LoginMethod::Password)).await,
        Err(StackError::Unsupported(_))
    ));
    assert!(matches!(rig.book(Broker::Nats, |own| own.own_broker = true).await, Err(StackError::Unsupported(_))));

    let booking = rig.book(Broker::Nats, |_| {}).await.unwrap();
    booking.publish(vec![message(0, "a")], PublishOptions::default()).await.unwrap();
    ack_one(&booking).await;
    jetstream.create_stream(format!("STRANDED~{}", booking.names().inputs.sources[0]).as_str()).await.unwrap();
    assert_eq!(streams().await.len(), 4);
    // An interrupted run closes no booking.
    drop(booking);
    rig.stack.stop().await;
    assert_eq!(streams().await, [theirs.names().inputs.sources[0].clone()]);

    owner.stack.stop().await;
}

#[tokio::test]
async fn health_fails_once_the_broker_is_gone() {
    let owner = Rig::start(Broker::Nats).await;
    let theirs = owner.book(Broker::Nats, |_| {}).await.unwrap();
    let attach = Attach::Brokers([(Broker::Nats, theirs.nodes()[0].address.to_string())].into());
    let rig = Rig::with(Some(attach), Broker::Nats).await.unwrap();
    let booking = rig.book(Broker::Nats, |_| {}).await.unwrap();
    booking.health().await.unwrap();
    owner.stack.stop().await;
    eventually("the loss to show", || async { matches!(booking.health().await, Err(StackError::Unreachable { .. })) })
        .await;
    rig.stack.stop().await;
}

#[tokio::test]
async fn a_client_gives_up_on_a_server_that_is_gone() {
    let rig = Rig::start(Broker::Nats).await;
    let booking = rig.book(Broker::Nats, |_| {}).await.unwrap();
    let client = connect(&booking.nodes()[0].address.to_string(), None).await.unwrap();
    let mut subscription = client.subscribe("nothing").await.unwrap();
    booking.close().await;
    let ended = tokio::time::timeout(std::time::Duration::from_secs(60), subscription.next()).await;
    assert!(matches!(ended, Ok(None)));
    rig.stack.stop().await;
}
