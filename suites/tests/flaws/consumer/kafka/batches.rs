//! Works off one partition's buffer in batches.

use std::time::Duration;

use tokio::{sync::mpsc::UnboundedReceiver, time::sleep};

use super::{
    client,
    lane::{Record, SharedProgress, finish},
    retries::SLOTS,
};
use crate::consumer::{
    Flaw,
    batch::{self, Remains},
    has, letter,
};

/// The records of one fetch reach the buffer one by one.
const LINGER: Duration = Duration::from_millis(20);

pub(super) async fn work(mut records: UnboundedReceiver<Record>, progress: SharedProgress) {
    while let Some(first) = records.recv().await {
        sleep(LINGER).await;
        let waiting = std::iter::from_fn(|| records.try_recv().ok());
        let batch: Vec<_> = std::iter::once(first).chain(waiting).take(batch::MAX_MESSAGES).collect();
        batch.iter().for_each(|record| progress.get().take_from_buffer(record));
        finish_batch(&batch, &progress).await;
        if progress.get().rewind_to.is_some() {
            return;
        }
    }
}

async fn finish_batch(records: &[Record], progress: &SharedProgress) {
    let last = records.last().expect("a batch has a record");
    if has(Flaw::SettlesBatchFirst) {
        progress.get().pass(last);
    }
    let slot = SLOTS.acquire().await;
    let remains = batch::call(&records.iter().map(|record| &record.message).collect::<Vec<_>>()).await;
    drop(slot);
    for record in records {
        match remains {
            Remains::Settle => {}
            Remains::DeadLetterAndSettle => letter::store(&record.message, client::produce).await,
            Remains::HandleSingly => finish(record, progress).await,
        }
        if progress.get().rewind_to.is_some() {
            return;
        }
        progress.get().pass(if has(Flaw::PieceCommitsWholeBatch) { last } else { record });
    }
}
