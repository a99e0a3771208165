//! A NATS lease, as an ordinary client behind its proxy sees it.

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
        lease::Lease,
        nats::{OwnServers, connect},
        request::{Names, Outgoing, PublishOptions},
        stack::Attach,
    },
    model::{Broker, BrokerFault, GroupState},
    rig::StackError,
};

/// A client with the subject's login, and the errors that the server sends it.
async fn subject(lease: &Lease) -> std::result::Result<(Client, UnboundedReceiver<ServerError>), ConnectError> {
    let (errors, received) = unbounded_channel();
    let mut options = ConnectOptions::new().event_callback(move |event| {
        if let Event::ServerError(error) = event {
            let _ = errors.send(error);
        }
        async {}
    });
    if let Some(login) = lease.names().login.clone() {
        options = options.user_and_password(login.username, login.password);
    }
    Ok((options.connect(lease.nodes()[0].address.to_string()).await?, received))
}

async fn ack_one(lease: &Lease) {
    let Names { source, group, .. } = lease.names();
    let config = pull::Config { durable_name: Some(group.clone()), ..Default::default() };
    let jetstream = jetstream::new(subject(lease).await.unwrap().0);
    let consumer = jetstream.create_consumer_on_stream(config, source).await.unwrap();
    let mut batch = consumer.batch().max_messages(1).messages().await.unwrap();
    batch.next().await.unwrap().unwrap().double_ack().await.unwrap();
}

#[tokio::test]
async fn a_restart_keeps_messages_and_the_latest_ack() {
    let rig = Rig::start(Broker::Nats).await;
    let lease = rig.lease(Broker::Nats, |request| request.own_broker = true).await.unwrap();
    let group = &lease.names().group;
    assert_eq!(lease.observe(group).await.unwrap(), GroupState::default());
    let empty = Outgoing { partition: 0, key: None, body: None, headers: Vec::new() };
    let messages = vec![message(0, "a"), empty, message(0, vec![7; 900_000])];
    assert_eq!(lease.publish(messages, PublishOptions::default()).await.unwrap(), [at(0, 1), at(0, 2), at(0, 3)]);
    ack_one(&lease).await;
    ack_one(&lease).await;

    lease.begin_broker_fault(BrokerFault::KillBroker).await.unwrap();
    assert!(subject(&lease).await.is_err());
    lease.health().await.unwrap();
    lease.end_broker_fault(BrokerFault::KillBroker).await.unwrap();
    assert_eq!(lease.observe(group).await.unwrap(), GroupState { next: vec![at(0, 3)], delivered: 2, awaiting_ack: 0 });
    assert_eq!(lease.publish(vec![message(0, "d")], PublishOptions::default()).await.unwrap(), [at(0, 4)]);
    ack_one(&lease).await;

    lease.truncate().await.unwrap();
    assert_eq!(lease.stored().await.unwrap(), [(at(0, 5), 5)]);
    lease.close().await;
    rig.stack.stop().await;
}

#[tokio::test]
async fn access_is_withdrawn_from_live_connections_and_restored() {
    let rig = Rig::start(Broker::Nats).await;
    let lease = rig.lease(Broker::Nats, |request| request.login = true).await.unwrap();
    let Names { source, group, dead_letter, .. } = lease.names();
    let dead_letter = dead_letter.clone().unwrap();
    let (client, mut errors) = subject(&lease).await.unwrap();
    let pull = format!("$JS.API.CONSUMER.MSG.NEXT.{source}.{group}");
    for (fault, forbidden) in [(BrokerFault::Deny, &pull), (BrokerFault::DenyDeadLetter, &dead_letter)] {
        lease.begin_broker_fault(fault).await.unwrap();
        client.publish(forbidden.clone(), "refused".into()).await.unwrap();
        let error = errors.recv().await.unwrap().to_string().to_lowercase();
        assert!(error.contains("permissions violation") && error.contains(&forbidden.to_lowercase()), "{error}");
        lease.end_broker_fault(fault).await.unwrap();
    }
    let mut headers = async_nats::HeaderMap::new();
    headers.insert("tenant-id", "acme");
    jetstream::new(client).publish_with_headers(dead_letter, headers, "stored".into()).await.unwrap().await.unwrap();
    let letters = lease.dead_letters().await.unwrap();
    assert_eq!((letters.len(), letters[0].body.size, letters[0].header("tenant-id")), (1, 6, Some("acme")));
    assert_eq!(lease.stored().await.unwrap(), [(at(0, 1), 1)], "the source does not capture dead letters");

    lease.begin_broker_fault(BrokerFault::RevokePassword).await.unwrap();
    assert_eq!(subject(&lease).await.unwrap_err().kind(), ConnectErrorKind::AuthorizationViolation);
    lease.publish(vec![message(0, "a")], PublishOptions::default()).await.unwrap();
    lease.end_broker_fault(BrokerFault::RevokePassword).await.unwrap();
    ack_one(&lease).await;
    rig.stack.stop().await;
}

#[tokio::test]
async fn a_server_that_ends_unasked_is_named_with_its_log() {
    let rig = Rig::start(Broker::Nats).await;
    let host = rig.stack.host.as_ref().unwrap();
    let lease = rig.lease(Broker::Nats, |_| {}).await.unwrap();
    let own = OwnServers::start(host, rig.logs.path(), Default::default(), lease.names()).await.unwrap();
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
    let theirs = owner.lease(Broker::Nats, |request| request.dead_letter = false).await.unwrap();
    let jetstream = jetstream::new(subject(&theirs).await.unwrap().0);
    let streams = async || jetstream.stream_names().map(|name| name.unwrap()).collect::<Vec<_>>().await;
    let attach = Attach::Brokers([(Broker::Nats, format!("nats://{}", theirs.nodes()[0].address))].into());
    let rig = Rig::with(Some(attach), Broker::Nats).await.unwrap();
    assert!(matches!(rig.lease(Broker::Nats, |own| own.login = true).await, Err(StackError::Unsupported(_))));
    assert!(matches!(rig.lease(Broker::Nats, |own| own.own_broker = true).await, Err(StackError::Unsupported(_))));

    let lease = rig.lease(Broker::Nats, |_| {}).await.unwrap();
    lease.publish(vec![message(0, "a")], PublishOptions::default()).await.unwrap();
    ack_one(&lease).await;
    jetstream.create_stream(format!("STRANDED~{}", lease.names().source).as_str()).await.unwrap();
    assert_eq!(streams().await.len(), 4);
    // An interrupted run closes no lease.
    drop(lease);
    rig.stack.stop().await;
    assert_eq!(streams().await, [theirs.names().source.clone()]);

    owner.stack.stop().await;
}

#[tokio::test]
async fn health_fails_once_the_broker_is_gone() {
    let owner = Rig::start(Broker::Nats).await;
    let theirs = owner.lease(Broker::Nats, |_| {}).await.unwrap();
    let attach = Attach::Brokers([(Broker::Nats, theirs.nodes()[0].address.to_string())].into());
    let rig = Rig::with(Some(attach), Broker::Nats).await.unwrap();
    let lease = rig.lease(Broker::Nats, |_| {}).await.unwrap();
    lease.health().await.unwrap();
    owner.stack.stop().await;
    eventually("the loss to show", || async { matches!(lease.health().await, Err(StackError::Unreachable { .. })) })
        .await;
    rig.stack.stop().await;
}

#[tokio::test]
async fn a_client_gives_up_on_a_server_that_is_gone() {
    let rig = Rig::start(Broker::Nats).await;
    let lease = rig.lease(Broker::Nats, |_| {}).await.unwrap();
    let client = connect(&lease.nodes()[0].address.to_string(), None).await.unwrap();
    let mut subscription = client.subscribe("nothing").await.unwrap();
    lease.close().await;
    let ended = tokio::time::timeout(std::time::Duration::from_secs(60), subscription.next()).await;
    assert!(matches!(ended, Ok(None)));
    rig.stack.stop().await;
}
