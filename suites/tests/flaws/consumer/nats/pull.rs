//! Pulls one message, or one batch, for each free worker.

use std::time::{Duration, Instant};

use async_nats::{
    Error,
    jetstream::{
        Context, Message,
        consumer::{PullConsumer, pull},
    },
};
use futures::StreamExt;
use tokio::{
    task::JoinSet,
    time::{sleep, timeout},
};

use super::{WORKERS, delivery, durable};
use crate::consumer::{
    DISCONNECTS, Flaw, PAUSE, batch, has, is_stopping, settings, was_disconnected, wear, works_in_batches,
};

const LINGER: Duration = Duration::from_millis(50);

pub(super) async fn consume(jetstream: &Context, stream: &str) {
    let consumer: PullConsumer = durable::open(jetstream, stream).await;
    let pulls_ahead = has(Flaw::AcksExpiredBuffer) || has(Flaw::PullsAhead);
    let is_left_behind = has(Flaw::ResumesFirstSourceOnly) && stream != settings::list("SOURCE")[0];
    let (mut tasks, mut has_worked) = (JoinSet::new(), false);
    while !is_stopping() {
        if is_left_behind && was_disconnected() {
            break;
        }
        if !pulls_ahead {
            drop(WORKERS.acquire().await);
        }
        let pulled = pull_one(&consumer).await;
        if let Err(error) = &pulled {
            eprintln!("pulling: {error}");
            sleep(PAUSE).await;
        }
        let Ok(Some(message)) = pulled else {
            if has(Flaw::YieldsToOthers)
                && was_disconnected()
                && !has_worked
                && wear::count("empty pulls") > 1
                && is_pulled(&consumer).await
            {
                break;
            }
            // An operator may have deleted it.
            if !has(Flaw::DurableInMemory) && !has(Flaw::CreatesDurableOnce) && !is_stopping() {
                let _ = timeout(PAUSE * 4, durable::open::<pull::Config>(jetstream, stream)).await;
            }
            continue;
        };
        has_worked = true;
        let received = Instant::now();
        // Another source may have taken the worker that was free.
        let worker =
            if pulls_ahead { WORKERS.acquire().await } else { delivery::leased(&message, WORKERS.acquire()).await };
        let others = if works_in_batches() { pull_waiting(&consumer).await } else { Vec::new() };
        tasks.spawn(async move {
            if others.is_empty() {
                delivery::handle(&message, received).await;
            } else {
                delivery::handle_batch([vec![message], others].concat()).await;
            }
            drop(worker);
        });
    }
    tasks.join_all().await;
}

async fn is_pulled(consumer: &PullConsumer) -> bool {
    // Pulls that began together end together.
    sleep(PAUSE).await;
    consumer.get_info().await.is_ok_and(|info| info.num_waiting > 0)
}

async fn pull_one(consumer: &PullConsumer) -> Result<Option<Message>, Error> {
    if has(Flaw::StandbyStaysAway) && was_disconnected() && settings::required::<String>("INSTANCE") != "a" {
        std::future::pending::<()>().await;
    }
    let pull = async {
        consumer.batch().max_messages(1).expires(Duration::from_secs(1)).messages().await?.next().await.transpose()
    };
    tokio::select! {
    biased;
    pulled = pull => pulled,
    // The client would wait for seconds on a pull that went with its connection.
    () = DISCONNECTS.notified() => Ok(None),
    }
}

/// The rest of a batch. The first message's lease is running, so this takes what comes soon and no more.
async fn pull_waiting(consumer: &PullConsumer) -> Vec<Message> {
    let mut messages = Vec::new();
    let collect = async {
        let request = consumer.batch().max_messages(batch::MAX_MESSAGES - 1).expires(LINGER);
        let Ok(mut waiting) = request.messages().await else { return };
        while let Some(Ok(message)) = waiting.next().await {
            messages.push(message);
        }
    };
    let _ = timeout(durable::ack_wait() / 2, collect).await;
    messages
}
