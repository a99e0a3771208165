//! Each poll-error strategy, with a tap between it and the broker.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use ackid_harness::Broker;
use ackid_harness::workbench::Detour;
use ackid_reference::Error;
use ackid_reference::kafka::{Discard, PollError, Reconnect, Retry, Stop};
use tokio::net::TcpStream;

use super::settings::refusing;
use super::*;
use crate::probe::until;

#[derive(Default)]
struct Counts {
    errors: AtomicU32,
    new_clients: AtomicU32,
}

struct Counted<S>(S, Arc<Counts>);

impl<S: PollErrorStrategy> PollErrorStrategy for Counted<S> {
    fn handle(&mut self, error: &PollError) {
        self.1.errors.fetch_add(1, SeqCst);
        self.0.handle(error);
    }

    fn reset(&mut self) {
        self.1.new_clients.fetch_add(1, SeqCst);
        self.0.reset();
    }

    fn can_continue(&self) -> bool {
        self.0.can_continue()
    }

    fn reconnect(&self) -> bool {
        self.0.reconnect()
    }

    fn pause(&self) -> Duration {
        self.0.pause()
    }
}

/// Returns once the consumer has committed a first message through `servers`.
async fn at_work(topics: &Topics, servers: String, strategy: impl PollErrorStrategy) -> Running {
    let mut config = topics.config();
    (config.connection.servers, config.connection.io_timeout) = (servers, Duration::from_secs(3));
    topics.publish("none", b"before").await;
    let mut running = run_with(strategy, config);
    assert_eq!(running.call().await.word, "before");
    until("the commit", async || (topics.committed() == Offset::Offset(1)).then_some(())).await;
    running
}

async fn new_clients_after_a_reset(source: &'static str, strategy: impl PollErrorStrategy) -> u32 {
    let (topics, counts) = (Topics::new(source).await, Arc::<Counts>::default());
    let tap = Detour::tap(Broker::Kafka, topics.address).await.unwrap();
    let mut running = at_work(&topics, tap.address.to_string(), Counted(strategy, Arc::clone(&counts))).await;
    tap.reset().unwrap();
    until("a poll error", async || (counts.errors.load(SeqCst) > 0).then_some(())).await;
    topics.publish("none", b"after").await;
    assert_eq!(running.call().await.word, "after");
    let new_clients = counts.new_clients.load(SeqCst);
    assert_eq!((running.stop().await.len(), topics.committed()), (0, Offset::Offset(2)));
    new_clients
}

#[tokio::test(flavor = "multi_thread")]
async fn recover_keeps_its_client_through_a_reset() {
    assert_eq!(new_clients_after_a_reset("recover", Recover::default()).await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn reconnect_replaces_its_client_at_a_reset() {
    assert_ne!(new_clients_after_a_reset("reconnect", Reconnect::default()).await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn retry_keeps_its_client_through_a_reset() {
    assert_eq!(new_clients_after_a_reset("retry", Retry::default()).await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn discard_keeps_its_client_through_a_reset() {
    assert_eq!(new_clients_after_a_reset("discard", Discard::default()).await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn stop_ends_the_run_at_a_reset() {
    let topics = Topics::new("stop").await;
    let tap = Detour::tap(Broker::Kafka, topics.address).await.unwrap();
    let running = at_work(&topics, tap.address.to_string(), Stop::default()).await;
    tap.reset().unwrap();
    assert!(matches!(running.failure().await, Error::Stopped(_)));
}

/// The bootstrap address stays, as a DNS name would, and the broker behind it moves.
#[tokio::test(flavor = "multi_thread")]
async fn the_consumer_and_its_dead_letters_go_back_to_the_bootstrap_address_when_every_broker_has_moved() {
    let topics = Topics::new("moved").await;
    let tap = Detour::tap(Broker::Kafka, topics.address).await.unwrap();
    let (socket, bootstrap) = refusing();
    let (listener, (target, current)) = (socket.listen(16).unwrap(), tokio::sync::watch::channel(tap.address));
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let target = *current.borrow();
            tokio::spawn(async move {
                tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(target).await?).await
            });
        }
    });
    let mut running = at_work(&topics, bootstrap.to_string(), Recover::default()).await;
    topics.publish("none", b"bad").await;
    until("a dead letter's commit", async || (topics.committed() == Offset::Offset(2)).then_some(())).await;
    target.send_replace(topics.address);
    drop(tap);
    topics.publish("none", b"bad again").await;
    topics.publish("none", b"after").await;
    assert_eq!(running.words(3).await, ["bad", "bad", "after"]);
}
