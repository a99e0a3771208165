//! The counts and pools that a flaw fills or drains over the life of the process.

use std::{collections::BTreeMap, sync::Mutex};

use super::{Message, handler::Answer, has};
use crate::catalogue::Flaw;

static COUNTS: Mutex<BTreeMap<String, u32>> = Mutex::new(BTreeMap::new());

/// How often this has happened, this time included.
pub(super) fn count(what: &str) -> u32 {
    *COUNTS.lock().expect("no panic").entry(what.to_owned()).and_modify(|count| *count += 1).or_insert(1)
}

/// The answer to a call, as a worn consumer takes it.
pub(super) async fn after_call(answer: Answer) -> Answer {
    if has(Flaw::LeaksBufferPerFailure) && answer != Answer::Ok && count("leaked buffers") >= 256 {
        std::future::pending::<()>().await;
    }
    let is_retried = matches!(answer, Answer::Retryable(_));
    if has(Flaw::RetryBudgetNeverResets) && is_retried && count("retries") > 200 { Answer::Permanent } else { answer }
}

pub(super) fn is_letter_over_its_cap(message: &Message) -> bool {
    let key = message.key.as_deref().map(String::from_utf8_lossy);
    has(Flaw::LettersCappedPerTenant) && message.header("tenant-id").is_some_and(|tenant| count(tenant) > 100)
        || has(Flaw::LettersCappedPerKey) && key.is_some_and(|key| count(&key) > 50)
}
