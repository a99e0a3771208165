//! The handler: one transaction marks the message as seen, stores its order and queues the order's event.

use std::sync::Arc;

use ackid_reference::{Context, Failure, Handler, Message};
use serde::Deserialize;
use serde_json::json;
use sqlx::PgPool;
use tokio::sync::Notify;

#[derive(Deserialize)]
struct PlaceOrder {
    /// The producer's own id. Unlike an offset, it is the same if the producer sends the message twice.
    id: String,
    name: String,
}

pub(crate) struct Orders {
    pub(crate) pool: PgPool,
    /// Wakes the relay.
    pub(crate) placed: Arc<Notify>,
}

impl Handler for Orders {
    async fn handle(&self, message: &Message, context: Context<'_>) -> Result<(), Failure> {
        let payload = message.payload.as_deref().unwrap_or_default();
        let order = serde_json::from_slice(payload).map_err(Failure::permanent)?;
        self.place(&order, context.tenant).await.map_err(classify)?;
        self.placed.notify_one();
        Ok(())
    }
}

impl Orders {
    async fn place(&self, order: &PlaceOrder, tenant: Option<&str>) -> sqlx::Result<()> {
        let mut transaction = self.pool.begin().await?;
        // If another instance is at work on the same message, this waits to see whether that one commits.
        let marked = sqlx::query("INSERT INTO inbox (message_id) VALUES ($1) ON CONFLICT DO NOTHING")
            .bind(&order.id)
            .execute(&mut *transaction)
            .await?;
        if marked.rows_affected() == 0 {
            return transaction.rollback().await;
        }
        let number: i64 =
            sqlx::query_scalar("INSERT INTO orders (message_id, tenant, name) VALUES ($1, $2, $3) RETURNING number")
                .bind(&order.id)
                .bind(tenant)
                .bind(&order.name)
                .fetch_one(&mut *transaction)
                .await?;
        sqlx::query("INSERT INTO outbox (key, payload) VALUES ($1, $2)")
            .bind(&order.id)
            .bind(json!({ "id": order.id, "number": number, "tenant": tenant }).to_string())
            .execute(&mut *transaction)
            .await?;
        transaction.commit().await
    }
}

/// Bad data (class 22) and a broken constraint (23) would fail again. Anything else is worth another attempt, even a
/// COMMIT whose outcome is unknown: the inbox will tell.
fn classify(error: sqlx::Error) -> Failure {
    match error.as_database_error().and_then(|error| error.code()) {
        Some(code) if code.starts_with("22") || code.starts_with("23") => Failure::permanent(&error),
        _ => Failure::retryable(&error),
    }
}
