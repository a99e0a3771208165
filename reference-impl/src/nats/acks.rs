//! What the server is told about held messages: acks until they are confirmed, naks, and signs of life.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_nats::jetstream::AckKind;
use tracing::warn;

use super::Config;
use super::delivery::Deliveries;
use super::holdings::{MessageId, Receipt};
use crate::Handler;
use crate::policy::Backoff;
use crate::sync::lock;

impl<H: Handler> Deliveries<H> {
    /// For a message that was read from the stream. The server goes by the stream sequence alone.
    pub(super) fn receipt_without_delivery(&self, MessageId { sequence, published_nanos }: MessageId) -> Receipt {
        let Config { stream, durable, .. } = &self.config;
        // Not as a first delivery, which would start a resolved message afresh.
        Receipt { reply: format!("$JS.ACK.{stream}.{durable}.2.{sequence}.1.{published_nanos}.0").into(), delivery: 2 }
    }

    /// Unconfirmed: if it is lost, AckWait brings the message back.
    pub(super) async fn nak(&self, receipt: Receipt, delay: Duration) {
        let _renewing = self.renewing.lock().await;
        if let Err(error) = self.link.client.publish(receipt.reply, AckKind::Nak(Some(delay)).into()).await {
            warn!(%error, "nak not sent");
        }
    }

    /// Acks that are ready together share one confirmation.
    pub(super) fn acknowledge(self: &Arc<Self>, id: MessageId, delivery: u32) {
        // No redelivery would make up for the loss of this one.
        if delivery >= self.policy().max_deliver {
            self.spawn(async move |this| this.settle(&[id], AckKind::Ack).await);
        } else if lock(&self.holdings).queue_ack(id) {
            self.spawn(async |this| {
                let ids = lock(&this.holdings).take_acks();
                this.settle(&ids, AckKind::Ack).await;
            });
        }
    }

    /// Repeats the acks or terms until the server confirms the last, which it takes last, then lets the messages go.
    pub(super) async fn settle(&self, ids: &[MessageId], kind: AckKind) {
        ids.iter().for_each(|&id| lock(&self.holdings).resolve(id));
        self.room.notify_one();
        let mut failures = 0u32;
        loop {
            let mut session = self.link.session().await;
            let mut replies: Vec<_> =
                ids.iter().filter_map(|&id| Some(lock(&self.holdings).receipt(id)?.reply)).collect();
            let Some(last) = replies.pop() else { return };
            let send = async {
                for reply in replies {
                    self.link.client.publish(reply, kind.into()).await.map_err(|error| error.to_string())?;
                }
                self.link.client.request(last, kind.into()).await.map_err(|error| error.to_string())
            };
            let error = tokio::select! {
                biased;
                confirmed = send => match confirmed {
                    Ok(_) => break,
                    Err(error) => error,
                },
                () = session.ended() => "the connection was lost".into(),
            };
            warn!(acks = ids.len(), error, "ack not confirmed, trying again");
            failures = failures.saturating_add(1);
            Backoff::RECOVERY.wait(failures).await;
        }
        ids.iter().for_each(|&id| lock(&self.holdings).release(id));
    }

    /// Sends in-progress acks for held messages, buffered ones included, at most half an AckWait apart.
    pub(super) async fn keep_alive(&self) {
        let mut terms = self.terms.subscribe();
        loop {
            let period = terms.borrow_and_update().policy.ack_wait / 4;
            // New terms may have a shorter AckWait.
            tokio::time::timeout(period, terms.changed()).await.ok();
            if !self.link.is_up() {
                self.link.session().await;
            }
            let _renewing = self.renewing.lock().await;
            let due = lock(&self.holdings).renew(period, Instant::now());
            for reply in due {
                if let Err(error) = self.link.client.publish(reply, AckKind::Progress.into()).await {
                    warn!(%error, "in-progress ack not sent");
                }
            }
        }
    }
}
