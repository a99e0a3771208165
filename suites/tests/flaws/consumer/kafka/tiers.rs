//! Retries by way of retry topics: each record gets one call, and a failed one goes on to the next topic.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tokio::time::sleep;

use super::{
    client,
    lane::Record,
    partition::TIERS,
    retries::{SLOTS, attempts},
};
use crate::consumer::{
    Flaw, Message,
    handler::{self, Answer},
    has, letter, settings,
};

const FAILURES: &str = "retry-failures";
const DUE: &str = "retry-due-us";

/// Returns once the record may be committed.
pub(super) async fn attempt(record: &Record) {
    let number = |name| record.message.header(name).map_or(0, |value| value.parse::<u64>().expect("our own header"));
    let failures = number(FAILURES) as u32;
    sleep(Duration::from_micros(number(DUE)).saturating_sub(now())).await;
    let slot = SLOTS.acquire().await;
    let answer = handler::call(&record.message, failures > 0).await;
    drop(slot);
    match answer {
        Answer::Ok => {}
        Answer::Retryable(_) if failures + 1 < attempts() => forward(record, failures + 1).await,
        _ => letter::store(&record.message, client::produce).await,
    }
}

async fn forward(record: &Record, failures: u32) {
    // The last topic takes all further attempts.
    let tier = &TIERS[(failures as usize).min(TIERS.len()) - 1];
    let due = now() + settings::backoff(failures).unwrap_or_default();
    let counted = if has(Flaw::TierResetsCount) && !record.partition.is_in_tier() { 0 } else { failures };
    let mut message: Message = record.message.clone();
    message.headers.retain(|(name, _)| name != FAILURES && name != DUE);
    message.headers.extend(
        [(FAILURES, counted.into()), (DUE, due.as_micros())]
            .map(|(name, number)| (name.into(), Some(number.to_string().into()))),
    );
    let write = move || client::produce(tier.clone(), message.clone());
    letter::see_written("forwarding", write, Flaw::IgnoresForwardError, Flaw::ForwardInBackground).await;
}

fn now() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).expect("a clock past 1970")
}
