//! Makes the call for one delivery, and answers the server.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicU32, Ordering},
    time::{Duration, Instant, SystemTime},
};

use async_nats::{
    Error,
    jetstream::{AckKind, Message},
};
use tokio::{
    sync::Mutex,
    time::{sleep, timeout},
};

use super::{ack_wait, client};
use crate::consumer::{
    Flaw, PAUSE,
    handler::{self, Answer},
    has, persist, settings,
};

static ALL_FAILURES: AtomicU32 = AtomicU32::new(0);
static SEEN: Mutex<BTreeSet<u64>> = Mutex::const_new(BTreeSet::new());

pub(super) async fn handle(delivery: Message, received: Instant) {
    let info = delivery.info().expect("a JetStream message");
    let is_duplicate = has(Flaw::DuplicateNotAcked) && !SEEN.lock().await.insert(info.stream_sequence);
    if is_duplicate || has(Flaw::IgnoresEmptyBody) && delivery.payload.is_empty() {
        return;
    }
    let is_stale = has(Flaw::AcksExpiredBuffer) && received.elapsed() > ack_wait();
    let is_late = has(Flaw::ShedsLateMessages) && SystemTime::now() > info.published + Duration::from_millis(100);
    if is_stale || is_late || has(Flaw::SkipsRedeliveries) && info.delivered > 1 {
        return ack(&delivery).await;
    }
    if has(Flaw::AcksOnReceipt) {
        ack(&delivery).await;
    }
    tokio::select! {
        () = resolve(&delivery, info.delivered as u32) => {}
        () = keep_lease(&delivery) => {}
    }
}

async fn resolve(delivery: &Message, mut attempt: u32) {
    let message = client::message(&delivery.payload, delivery.headers.as_ref());
    let answer = handler::call(&message, attempt > 1).await;
    if has(Flaw::ReconnectsAndRepeats) && client::was_disconnected() {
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
    if answer == Answer::Permanent || attempt >= attempts && has_destination {
        client::dead_letter(&delivery.context, &message).await;
        return ack(delivery).await;
    }
    if has(Flaw::LetterPerFailure) {
        client::dead_letter(&delivery.context, &message).await;
    }
    // Left unanswered, or if the nak is lost, it comes back after AckWait.
    let delay = settings::backoff(attempt);
    if delay.is_some() || has(Flaw::NaksAtOnce) {
        let _ = delivery.ack_with(AckKind::Nak(delay)).await;
    }
}

async fn keep_lease(delivery: &Message) {
    loop {
        sleep(ack_wait() / 3).await;
        // One that is lost costs a redelivery at worst.
        let _ = delivery.ack_with(AckKind::Progress).await;
    }
}

async fn ack(delivery: &Message) {
    let send = || async {
        if has(Flaw::DuplicateNotAcked) {
            return delivery.ack().await;
        }
        timeout(ack_wait(), delivery.double_ack()).await.map_err(Error::from)?
    };
    persist("acknowledging", send).await;
}
