//! Takes what the server pushes, and keeps it leased until a worker is free.

use std::time::Instant;

use async_nats::jetstream::{
    Context, Message,
    consumer::{PushConsumer, push},
};
use futures::StreamExt;
use tokio::{task::JoinSet, time::timeout};

use super::{WORKERS, delivery, durable};
use crate::consumer::{Flaw, PAUSE, has, is_stopping, persist, was_disconnected};

pub(super) async fn consume(jetstream: &Context, stream: &str) {
    let consumer: PushConsumer = durable::open(jetstream, stream).await;
    let mut pushed = persist("subscribing", || consumer.messages()).await;
    let mut tasks = JoinSet::new();
    while !is_stopping() {
        let next = timeout(PAUSE, pushed.next()).await;
        if has(Flaw::NeverResubscribes) && was_disconnected() {
            break;
        }
        if let Ok(Some(Ok(message))) = next {
            tasks.spawn(handle_in_turn(message));
        } else {
            // An operator may have deleted it.
            let _ = timeout(PAUSE, durable::open::<push::Config>(jetstream, stream)).await;
        }
    }
    drop(pushed);
    tasks.join_all().await;
}

async fn handle_in_turn(message: Message) {
    let _worker = if has(Flaw::BufferNotRenewed) {
        WORKERS.acquire().await
    } else {
        delivery::leased(&message, WORKERS.acquire()).await
    };
    delivery::handle(&message, Instant::now()).await;
}
