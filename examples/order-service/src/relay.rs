//! The outbox relay: publishes each queued event, and deletes it once the broker has confirmed it.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use ackid_reference::Error;
use futures::future::join_all;
use sqlx::PgPool;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tracing::warn;

use crate::output::{Event, Output};

/// How often to look for what other instances have left, and the pause after a failure.
const POLL: Duration = Duration::from_secs(1);
/// A query gets this long, in case its connection has gone silent. So does the last round at a shutdown.
const PATIENCE: Duration = Duration::from_secs(5);

/// Takes events on a lease. A lock that was held while publishing would last for as long as its owner is frozen.
const TAKE: &str = "
    WITH due AS (SELECT id FROM outbox WHERE due_at <= now() ORDER BY due_at LIMIT 100 FOR UPDATE SKIP LOCKED)
    UPDATE outbox SET due_at = now() + interval '5 seconds' FROM due WHERE outbox.id = due.id
    RETURNING outbox.id::text, key, payload";
const DELETE: &str = "DELETE FROM outbox WHERE id = ANY($1::text[]::uuid[])";

pub(crate) struct Relay {
    pub(crate) pool: PgPool,
    pub(crate) output: Output,
    pub(crate) placed: Arc<Notify>,
}

impl Relay {
    /// Ends only on an error that trying again cannot cure, such as a rejected login.
    pub(crate) async fn run(&mut self) -> Result<Infallible, Error> {
        loop {
            self.drain().await?;
            _ = timeout(POLL, self.placed.notified()).await;
        }
    }

    /// Publishes the last orders' events now, since no other instance may be running. What is left stays queued.
    pub(crate) async fn finish(&mut self) -> Result<(), Error> {
        timeout(PATIENCE, self.drain()).await.unwrap_or(Ok(()))
    }

    async fn drain(&mut self) -> Result<(), Error> {
        loop {
            let rows = patiently(sqlx::query_as(TAKE).fetch_all(&self.pool)).await.unwrap_or_default();
            let events: Vec<_> = rows.into_iter().map(|(id, key, payload)| Event { id, key, payload }).collect();
            if events.is_empty() {
                return Ok(());
            }
            let confirmed = self.publish(&events).await?;
            // An event that is not deleted comes back when its lease ends.
            patiently(sqlx::query(DELETE).bind(&confirmed).execute(&self.pool)).await;
            if confirmed.len() < events.len() {
                sleep(POLL).await;
                self.output.recover()?;
            }
        }
    }

    /// Returns the ids of the events that the broker confirmed.
    async fn publish(&self, events: &[Event]) -> Result<Vec<String>, Error> {
        let outcomes = join_all(events.iter().map(|event| self.output.publish(event))).await;
        let mut confirmed = Vec::new();
        for (event, outcome) in events.iter().zip(outcomes) {
            match outcome {
                Ok(()) => confirmed.push(event.id.clone()),
                Err(error @ Error::Unconfirmed { .. }) => warn!(%error, event.id, "the event stays in the outbox"),
                Err(error) => return Err(error),
            }
        }
        Ok(confirmed)
    }
}

/// A failed query is only logged, since a later round makes up for it.
async fn patiently<T>(query: impl Future<Output = sqlx::Result<T>>) -> Option<T> {
    let outcome = timeout(PATIENCE, query).await.unwrap_or_else(|late| Err(sqlx::Error::Io(late.into())));
    outcome.inspect_err(|error| warn!(%error, "the outbox cannot be reached")).ok()
}
