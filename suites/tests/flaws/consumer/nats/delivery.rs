//! Makes the call for one delivery, and answers the server.

use std::{
    collections::BTreeSet,
    slice,
    sync::atomic::{AtomicU32, AtomicUsize, Ordering},
    time::{Duration, Instant, SystemTime},
};

use async_nats::{
    Error,
    jetstream::{AckKind, Message},
};
use futures::future::join_all;
use tokio::{
    sync::Mutex,
    time::{sleep, timeout},
};

use super::{client, durable::ack_wait, is_pushed_to};
use crate::consumer::{
    Flaw, PAUSE,
    batch::{self, Remains},
    handler::{self, Answer},
    has, is_stopping, persist, settings, was_disconnected,
};

static ALL_FAILURES: AtomicU32 = AtomicU32::new(0);
static SEEN: Mutex<BTreeSet<u64>> = Mutex::const_new(BTreeSet::new());

pub(super) async fn handle(delivery: &Message, received: Instant) {
    let info = delivery.info().expect("a JetStream message");
    let is_duplicate = has(Flaw::DuplicateNotAcked) && !SEEN.lock().await.insert(info.stream_sequence);
    if is_duplicate || has(Flaw::IgnoresEmptyBody) && delivery.payload.is_empty() {
        return;
    }
    let is_stale = has(Flaw::AcksExpiredBuffer) && received.elapsed() > ack_wait();
    let is_late = has(Flaw::ShedsLateMessages) && SystemTime::now() > info.published + Duration::from_millis(100);
    if is_stale || is_late || has(Flaw::SkipsRedeliveries) && info.delivered > 1 {
        return ack(delivery).await;
    }
    if has(Flaw::StatusHeaderEndsMessage)
        && delivery.headers.as_ref().is_some_and(|headers| headers.get("Status").is_some())
    {
        return drop(delivery.ack_with(AckKind::Term).await);
    }
    if has(Flaw::AcksOnATimer) {
        return resolve(delivery, info.delivered as u32).await;
    }
    if has(Flaw::AcksOnReceipt) {
        ack(delivery).await;
    }
    leased(delivery, resolve(delivery, info.delivered as u32)).await;
}

pub(super) async fn handle_batch(deliveries: Vec<Message>) {
    if has(Flaw::SettlesBatchFirst) {
        join_all(deliveries.iter().map(ack)).await;
    }
    let messages: Vec<_> = deliveries.iter().map(client::message_of).collect();
    let handed_on = AtomicUsize::new(0);
    let work = async {
        let remains = batch::call(&messages.iter().collect::<Vec<_>>()).await;
        for (delivery, message) in deliveries.iter().zip(&messages) {
            // From here on a single delivery renews its own lease.
            handed_on.fetch_add((remains == Remains::HandleSingly).into(), Ordering::Relaxed);
            match remains {
                Remains::HandleSingly => handle(delivery, Instant::now()).await,
                Remains::DeadLetterAndSettle => client::dead_letter(message).await,
                Remains::Settle => {}
            }
        }
        if remains != Remains::HandleSingly {
            join_all(deliveries.iter().map(ack)).await;
        }
    };
    renewing(|| &deliveries[handed_on.load(Ordering::Relaxed)..], work).await;
}

async fn resolve(delivery: &Message, mut attempt: u32) {
    let message = client::message_of(delivery);
    let answer = handler::call(&message, attempt > 1).await;
    if has(Flaw::ReconnectsAndRepeats) && was_disconnected() {
        let _ = delivery.context.client().force_reconnect().await;
        sleep(PAUSE).await;
        handler::call(&message, true).await;
    }
    if answer == Answer::Ok || has(Flaw::AcksFailures) {
        return ack(delivery).await;
    }
    let attempts: u32 = settings::required("ATTEMPTS");
    if has(Flaw::OneCountForAll) {
        attempt = ALL_FAILURES.fetch_add(1, Ordering::Relaxed) % attempts + 1;
    }
    let has_destination = settings::optional::<String>("DEAD_LETTER").is_some();
    // Where a rescue makes a call, a used-up message must not be left for it.
    if answer == Answer::Permanent || attempt >= attempts && (has_destination || is_pushed_to()) {
        client::dead_letter(&message).await;
        return ack(delivery).await;
    }
    if has(Flaw::LetterPerFailure) {
        client::dead_letter(&message).await;
    }
    // Left unanswered, or if the nak is lost, it comes back after AckWait.
    let delay = settings::backoff(attempt);
    if delay.is_some() || has(Flaw::NaksAtOnce) {
        let _ = delivery.ack_with(AckKind::Nak(delay)).await;
    }
}

pub(super) async fn leased<T>(delivery: &Message, work: impl Future<Output = T>) -> T {
    renewing(|| slice::from_ref(delivery), work).await
}

/// Keeps the server from delivering these again for as long as the work lasts.
async fn renewing<'a, T>(deliveries: impl Fn() -> &'a [Message], work: impl Future<Output = T>) -> T {
    let renew = async {
        loop {
            sleep(ack_wait() / 3).await;
            // One that is lost costs a redelivery at worst.
            join_all(deliveries().iter().map(|delivery| delivery.ack_with(AckKind::Progress))).await;
        }
    };
    tokio::select! {
        done = work => done,
        never = renew => never,
    }
}

async fn ack(delivery: &Message) {
    if has(Flaw::AcksOnATimer) {
        let (delivery, due) = (delivery.clone(), Instant::now() + ack_wait() * 2 / 5);
        tokio::spawn(async move {
            while Instant::now() < due && !is_stopping() {
                sleep(Duration::from_millis(10)).await;
            }
            send_ack(&delivery).await;
        });
    } else {
        send_ack(delivery).await;
    }
}

async fn send_ack(delivery: &Message) {
    let send = || async {
        if has(Flaw::DuplicateNotAcked) {
            return delivery.ack().await;
        }
        timeout(ack_wait(), delivery.double_ack()).await.map_err(Error::from)?
    };
    persist("acknowledging", send).await;
}
