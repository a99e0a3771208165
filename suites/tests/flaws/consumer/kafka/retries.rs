//! One round of calls for a record.

use std::{
    collections::BTreeMap,
    sync::{LazyLock, Mutex},
};

use tokio::{sync::Semaphore, time::sleep};

use super::{
    client,
    lane::{Record, SharedProgress},
    partition::Partition,
};
use crate::consumer::{
    Flaw,
    handler::{self, Answer},
    has, letter, settings,
};

pub(super) static SLOTS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(settings::required("CONCURRENCY")));
/// Failed calls in the present round, by partition and offset.
static FAILURES: Mutex<BTreeMap<Option<(Partition, i64)>, u32>> = Mutex::new(BTreeMap::new());

pub(super) enum Fate {
    Resolved,
    FetchAgain,
}

pub(super) async fn round(record: &Record, progress: &SharedProgress) -> Fate {
    let mut previous = None;
    let answer = loop {
        let takes_slot = previous.is_none() || !has(Flaw::RetriesSkipTheLimit);
        let slot = SLOTS.acquire_many(takes_slot.into()).await;
        let answer = handler::call(&record.message, previous.is_some()).await;
        drop(slot);
        let Some(failures) = count(record, answer, previous.replace(answer)) else { break answer };
        progress.get().has_retried = true;
        sleep(settings::backoff(failures).unwrap_or_default()).await;
        if has(Flaw::RetriesBySeeking) {
            return Fate::FetchAgain;
        }
    };
    match answer {
        Answer::Ok => {}
        Answer::Retryable(_) if is_owed_when_used_up() => return Fate::FetchAgain,
        _ => letter::store(&record.message, client::produce).await,
    }
    Fate::Resolved
}

fn is_owed_when_used_up() -> bool {
    settings::required::<String>("MODE") == "strict" && settings::optional::<String>("DEAD_LETTER").is_none()
}

/// How many calls have failed, if another is to follow.
fn count(record: &Record, answer: Answer, previous: Option<Answer>) -> Option<u32> {
    let mut counts = FAILURES.lock().expect("no panic");
    let key = (!has(Flaw::OneCountForAll)).then_some((record.partition, record.offset));
    let mut failures = counts.remove(&key).unwrap_or(0) + 1;
    if has(Flaw::NewErrorResetsCount) && previous != Some(answer) {
        failures = 1;
    }
    if has(Flaw::SuccessResetsCount) && answer == Answer::Ok {
        counts.clear();
    }
    let goes_on = matches!(answer, Answer::Retryable(_)) && failures < attempts();
    goes_on.then(|| *counts.entry(key).or_insert(failures))
}

pub(super) fn attempts() -> u32 {
    let configured = settings::required::<u32>("ATTEMPTS") + u32::from(has(Flaw::AttemptsAsRetries));
    if has(Flaw::NoCapOfTen) { configured } else { configured.min(10) }
}
