//! The JetStream consumer: it pulls one message for each free worker.

mod client;
mod delivery;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use async_nats::{
    Error,
    jetstream::{
        self, Context,
        consumer::{AckPolicy, DeliverPolicy, PullConsumer, pull},
    },
};
use futures::StreamExt;
use tokio::{sync::Semaphore, task::JoinSet};

use super::{Flaw, has, is_stopping, persist, settings};

pub(super) async fn consume() {
    let client = client::connect().await;
    let mut jetstream = jetstream::new(client.clone());
    jetstream.set_timeout(settings::io_timeout());
    let (stream, durable): (String, String) = (settings::required("SOURCE"), settings::required("GROUP"));
    let mut tasks = JoinSet::new();

    let subject = format!("$JS.EVENT.ADVISORY.CONSUMER.MAX_DELIVERIES.{stream}.{durable}");
    let advisories = client.subscribe(subject).await.expect("a subscription");
    let rescuer = jetstream.clone();
    let rescues = tokio::spawn(advisories.for_each(move |advisory| rescue(rescuer.clone(), advisory)));

    if has(Flaw::RecreatesDurable) {
        let _ = jetstream.delete_consumer_from_stream(&durable, &stream).await;
    }
    let create = || jetstream.create_consumer_on_stream(durable_config(&durable), &stream);
    let consumer = persist("creating the durable", create).await;
    let workers =
        Arc::new(Semaphore::new(if has(Flaw::UnboundedCalls) { 1000 } else { settings::required("CONCURRENCY") }));
    while !is_stopping() {
        if !has(Flaw::AcksExpiredBuffer) && !has(Flaw::PullsAhead) {
            drop(workers.acquire().await);
        }
        if has(Flaw::ReplaysAfterRestart) {
            persist("creating the durable", create).await;
        }
        let Some(message) = persist("pulling", || pull_one(&consumer)).await else { continue };
        let (received, worker) = (Instant::now(), workers.clone().acquire_owned().await);
        tasks.spawn(async move {
            delivery::handle(message, received).await;
            drop(worker);
        });
    }
    tasks.join_all().await;
    if has(Flaw::ShutdownHangs) {
        let _ = rescues.await;
    }
}

fn ack_wait() -> Duration {
    Duration::from_millis(settings::required("ACK_WAIT_MS"))
}

fn durable_config(name: &str) -> pull::Config {
    let ordered = settings::optional("ORDERED") == Some(true) && !has(Flaw::ManyPendingWhenOrdered);
    let attempts: i64 = settings::required("ATTEMPTS");
    pull::Config {
        durable_name: Some(name.to_owned()),
        deliver_policy: if has(Flaw::StartsAtTheEnd) { DeliverPolicy::New } else { DeliverPolicy::All },
        ack_policy: if has(Flaw::AckAll) { AckPolicy::All } else { AckPolicy::Explicit },
        ack_wait: ack_wait() * if has(Flaw::OwnAckWait) { 2 } else { 1 },
        max_deliver: if has(Flaw::NoMaxDeliver) { -1 } else { attempts + i64::from(has(Flaw::OwnMaxDeliver)) },
        // With more than one pending, later messages overtake one that awaits redelivery.
        max_ack_pending: if ordered { 1 } else { 1000 },
        memory_storage: has(Flaw::DurableInMemory) || has(Flaw::ReplaysAfterRestart),
        ..pull::Config::default()
    }
}

async fn pull_one(consumer: &PullConsumer) -> Result<Option<jetstream::Message>, Error> {
    if has(Flaw::StandbyStaysAway) && client::was_disconnected() && settings::required::<String>("INSTANCE") != "a" {
        std::future::pending::<()>().await;
    }
    consumer.batch().max_messages(1).expires(Duration::from_secs(1)).messages().await?.next().await.transpose()
}

/// Dead-letters the message that the server has given up on.
async fn rescue(jetstream: Context, advisory: async_nats::Message) {
    if has(Flaw::NoRescue) {
        return;
    }
    let advisory: serde_json::Value = serde_json::from_slice(&advisory.payload).expect("an advisory is JSON");
    let sequence = advisory["stream_seq"].as_u64().expect("an advisory names a message");
    let stream = jetstream.get_stream_no_info(settings::required::<String>("SOURCE")).await.expect("a valid name");
    let stored = persist("reading a stranded message", || stream.get_raw_message(sequence)).await;
    client::dead_letter(&jetstream, &client::message(&stored.payload, Some(&stored.headers))).await;
}
