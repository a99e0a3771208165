//! The JetStream consumer: the sources share its workers, and what the server gives up on is rescued.

mod client;
mod delivery;
mod durable;
mod pull;
mod push;

use std::sync::LazyLock;

use async_nats::jetstream::Context;
use futures::{StreamExt, future::join_all};
use tokio::{sync::Semaphore, time::sleep};

use super::{
    Flaw, PAUSE, Service,
    handler::{self, Answer},
    has, is, is_stopping, persist, settings,
};
pub(super) use client::publish;

static WORKERS: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(if has(Flaw::UnboundedCalls) { 1000 } else { settings::required("CONCURRENCY") }));

pub(super) async fn consume() {
    let jetstream = client::jetstream().await;
    join_all(settings::list("SOURCE").into_iter().map(|stream| consume_stream(jetstream, stream))).await;
    // A flaw that stops reading leaves the process running.
    while !is_stopping() {
        sleep(PAUSE).await;
    }
}

fn is_pushed_to() -> bool {
    is(Service::Push) || is(Service::PrecreatedPush)
}

async fn consume_stream(jetstream: &Context, stream: String) {
    let durable: String = settings::required("GROUP");
    let subject = format!("$JS.EVENT.ADVISORY.CONSUMER.MAX_DELIVERIES.{stream}.{durable}");
    let advisories = jetstream.client().subscribe(subject).await.expect("a subscription");
    let (rescuer, source) = (jetstream.clone(), stream.clone());
    let rescues = tokio::spawn(advisories.for_each(move |advisory| rescue(rescuer.clone(), source.clone(), advisory)));

    if has(Flaw::RecreatesDurable) {
        let _ = jetstream.delete_consumer_from_stream(&durable, &stream).await;
    }
    if is_pushed_to() {
        push::consume(jetstream, &stream).await;
    } else {
        pull::consume(jetstream, &stream).await;
    }
    if has(Flaw::ShutdownHangs) {
        let _ = rescues.await;
    }
}

/// Dead-letters the message that the server has given up on.
async fn rescue(jetstream: Context, stream: String, advisory: async_nats::Message) {
    if has(Flaw::NoRescue) || has(Flaw::OnlyFirstRescues) && settings::required::<String>("INSTANCE") != "a" {
        return;
    }
    let advisory: serde_json::Value = serde_json::from_slice(&advisory.payload).expect("an advisory is JSON");
    let sequence = advisory["stream_seq"].as_u64().expect("an advisory names a message");
    // It may have been purged.
    let Some(message) = persist("reading a stranded message", || client::read(&jetstream, &stream, sequence)).await
    else {
        return;
    };
    // A pushed message can spend all its deliveries in buffers, and so may never have had a call.
    if is_pushed_to() {
        let _worker = WORKERS.acquire().await;
        if handler::call(&message, true).await == Answer::Ok {
            return;
        }
    }
    client::dead_letter(&message).await;
}
