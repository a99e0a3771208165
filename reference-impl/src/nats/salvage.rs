//! Takes over messages that the server stores and async-nats cannot read, such as one with a space in a header's name.
//!
//! async-nats drops the connection at such a message, and does not say why. So after any lost connection, the
//! messages that may have been the cause are read from the stream. An odd one is then held, tried and acknowledged
//! from here, and never delivered again.

use std::sync::Arc;

use async_nats::jetstream::AckKind;
use async_nats::jetstream::consumer::Info;
use serde_json::json;
use tokio::time::sleep;
use tracing::warn;

use super::api::ApiError;
use super::delivery::Deliveries;
use super::holdings::MessageId;
use super::stored::{self, Stored};
use crate::policy::NatsStep;
use crate::sync::lock;
use crate::{Handler, Message};

/// Other instances may have been handed the messages in between.
const GLANCE: usize = 8;

impl<H: Handler> Deliveries<H> {
    /// Looks behind the `latest` sequence that arrived, and behind the ack floor, where one that was missed ends up.
    pub(super) async fn salvage(self: &Arc<Self>, durable: &Info, latest: u64) -> Result<(), ApiError> {
        if durable.num_ack_pending <= lock(&self.holdings).load().0 {
            return Ok(());
        }
        let (floor, end) = (durable.ack_floor.stream_sequence, durable.delivered.stream_sequence);
        let filters = self.terms.borrow().filters.clone();
        for filter in filters {
            let seen = self.search(&filter, floor, end).await?;
            if latest >= seen {
                self.search(&filter, latest, end).await?;
            }
        }
        Ok(())
    }

    /// Returns the last sequence that it looked at.
    async fn search(self: &Arc<Self>, filter: &str, mut after: u64, end: u64) -> Result<u64, ApiError> {
        let mut left = GLANCE;
        while left > 0 && after < end && lock(&self.holdings).load().1 <= self.config.prefetch_bytes {
            let query = json!({ "seq": after + 1, "next_by_subj": filter });
            let next = stored::fetch(&self.link, &self.config.stream, query).await?;
            let Some(stored) = next.filter(|stored| stored.id.sequence <= end) else { return Ok(end) };
            (after, left) = (stored.id.sequence, left - 1);
            if stored.is_odd {
                // The rest of its pull was lost with it, and may hold more.
                left = GLANCE + self.config.prefetch;
                self.adopt(stored);
            }
        }
        Ok(after)
    }

    fn adopt(self: &Arc<Self>, Stored { id, message, .. }: Stored) {
        let receipt = self.receipt_without_delivery(id);
        if self.hold(id, receipt, &message) {
            self.spawn(async move |this| this.try_in_process(id, &message).await);
        }
    }

    async fn try_in_process(&self, id: MessageId, message: &Message) {
        warn!(origin = %message.origin, "reading a message from the stream, since the client cannot receive it");
        for attempt in 1.. {
            let Err(failure) = self.call(id, message, attempt).await else {
                return self.settle(&[id], AckKind::Ack).await;
            };
            let policy = self.policy();
            let step = policy.after(&failure, attempt, self.config.dead_letter_subject.is_some(), fastrand::f64());
            warn!(origin = %message.origin, attempt, %failure, ?step, "call failed");
            let gap = match step {
                NatsStep::Nak(gap) => gap,
                NatsStep::Leave if attempt < policy.max_deliver => policy.ack_wait,
                _ => return self.give_up(id, message, attempt, &failure).await,
            };
            if self.halt.stop.run_until_cancelled(sleep(gap)).await.is_none() {
                return lock(&self.holdings).release(id);
            }
        }
    }
}
