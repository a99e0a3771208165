//! Queues a record in the transaction of its row, and relays the queue to the output.

use tokio::{sync::Notify, time::timeout};
use tokio_postgres::{Client, Error};

use super::pool;
use crate::consumer::{Flaw, PAUSE, has, output};

const QUEUE: &str = "INSERT INTO outbox (order_id) VALUES ($1)";
/// With any of these, the row's transaction queues nothing.
const BYPASSES: [Flaw; 4] =
    [Flaw::DualWriteRowFirst, Flaw::DualWriteRecordFirst, Flaw::PublishesBeforeCommit, Flaw::QueuesAfterCommit];

static QUEUED: Notify = Notify::const_new();

pub(super) async fn before_transaction(id: &str) {
    if has(Flaw::DualWriteRecordFirst) {
        output::see_published(id).await;
    }
}

pub(super) async fn queue(transaction: &Client, id: &str) -> Result<(), Error> {
    if !BYPASSES.into_iter().any(has) {
        transaction.execute(QUEUE, &[&id]).await?;
    }
    Ok(())
}

pub(super) async fn after_transaction(id: &str) -> Result<(), Error> {
    if has(Flaw::DualWriteRowFirst) {
        output::see_published(id).await;
    }
    if has(Flaw::QueuesAfterCommit) {
        pool::query(QUEUE, &[&id]).await?;
    }
    QUEUED.notify_one();
    Ok(())
}

/// It takes no locks, so a frozen instance holds up no other. Two may publish the same record.
pub(in crate::consumer) async fn relay() {
    loop {
        if has(Flaw::RelayNeverPolls) {
            QUEUED.notified().await;
        } else {
            let _ = timeout(PAUSE, QUEUED.notified()).await;
        }
        relay_queued().await.unwrap_or_else(|error| eprintln!("relaying: {error}"));
    }
}

async fn relay_queued() -> Result<(), Error> {
    let done = "DELETE FROM outbox WHERE position = $1";
    let (waiting, done) = if has(Flaw::RelayKeepsCursor) {
        ("SELECT * FROM outbox WHERE position > (TABLE relayed) ORDER BY position", "UPDATE relayed SET position = $1")
    } else if has(Flaw::RelayDeletesFirst) {
        ("DELETE FROM outbox RETURNING *", done)
    } else {
        ("SELECT * FROM outbox ORDER BY position", done)
    };
    for row in pool::query(waiting, &[]).await? {
        output::see_published(row.get("order_id")).await;
        pool::query(done, &[&row.get::<_, i64>("position")]).await?;
    }
    Ok(())
}
