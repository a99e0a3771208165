//! Takes each delivery through its call to a confirmed ack, and keeps its AckWait from running out meanwhile.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_nats::jetstream::{self, AckKind};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::warn;

use super::holdings::{Admission, Holdings, MessageId, Receipt};
use super::link::Link;
use super::{Config, dead_letters};
use crate::handler::Caller;
use crate::policy::{Backoff, NatsStep};
use crate::sync::lock;
use crate::{Failure, Handler, Message};

/// What a consumer's tasks share.
pub(super) struct Deliveries<H> {
    pub(super) config: Config,
    pub(super) link: Link,
    pub(super) holdings: Mutex<Holdings>,
    /// Signalled whenever a message is resolved or let go.
    pub(super) room: Notify,
    pub(super) tasks: TaskTracker,
    stream: Arc<str>,
    caller: Caller<H>,
    /// Held while in-progress acks go out: one that followed a nak would undo its delay.
    renewing: tokio::sync::Mutex<()>,
    abort: CancellationToken,
}

impl<H: Handler> Deliveries<H> {
    pub(super) fn new(config: Config, link: Link, handler: H, abort: CancellationToken) -> Self {
        Self {
            stream: config.stream.as_str().into(),
            caller: Caller::new(handler, config.calls),
            config,
            link,
            holdings: Mutex::default(),
            room: Notify::new(),
            tasks: TaskTracker::new(),
            renewing: tokio::sync::Mutex::default(),
            abort,
        }
    }

    /// Starts work on a delivery, unless its message is being worked on already.
    pub(super) fn accept(self: &Arc<Self>, message: async_nats::Message) {
        let delivered = jetstream::Message { message, context: self.link.jetstream.clone() };
        let (Ok(info), Some(reply)) = (delivered.info(), delivered.reply.clone()) else {
            return warn!(subject = %delivered.subject, "ignoring a message that is not from JetStream");
        };
        let id = MessageId { sequence: info.stream_sequence, published_nanos: info.published.unix_timestamp_nanos() };
        let delivery = u32::try_from(info.delivered).unwrap_or(u32::MAX);
        let async_nats::Message { subject, headers, payload, .. } = delivered.message;
        let message = dead_letters::message(Arc::clone(&self.stream), id.sequence, &subject, headers.as_ref(), payload);
        let admission = lock(&self.holdings).admit(id, Receipt { reply, delivery }, message.weight(), Instant::now());
        let this = Arc::clone(self);
        let work = async move {
            match admission {
                Admission::Call => this.handle(id, &message, delivery).await,
                Admission::Acknowledge => this.settle(&[id], AckKind::Ack).await,
                Admission::Merged => {}
            }
            this.room.notify_one();
        };
        self.tasks.spawn(self.abort.clone().run_until_cancelled_owned(work));
    }

    async fn handle(&self, id: MessageId, message: &Message, delivery: u32) {
        let slot = self.caller.slot().await;
        let Err(failure) = self.caller.call(slot, message, delivery).await else {
            return self.acknowledge(id, delivery).await;
        };
        let Some((step, receipt)) = self.decide(id, &failure) else { return };
        warn!(origin = %message.origin, delivery = receipt.delivery, %failure, ?step, "call failed");
        match step {
            NatsStep::Leave => {}
            NatsStep::Nak(delay) => self.nak(receipt, delay).await,
            NatsStep::Terminate => self.settle(&[id], AckKind::Term).await,
            NatsStep::DeadLetter => {
                let error = failure.to_string();
                // Boxed, or every message's task would be as large as this rare step needs.
                Box::pin(dead_letters::store(&self.link, &self.config, id, message, receipt.delivery, &error)).await;
                self.settle(&[id], AckKind::Term).await;
            }
        }
    }

    /// Decides by the latest delivery, and lets go under the same lock, so that the last one cannot slip in between.
    fn decide(&self, id: MessageId, failure: &Failure) -> Option<(NatsStep, Receipt)> {
        let mut holdings = lock(&self.holdings);
        let receipt = holdings.receipt(id)?;
        let has_destination = self.config.dead_letter_subject.is_some();
        let step = self.config.policy.after(failure, receipt.delivery, has_destination, fastrand::f64());
        if matches!(step, NatsStep::Leave | NatsStep::Nak(_)) {
            holdings.release(id);
        }
        Some((step, receipt))
    }

    /// Unconfirmed: if it is lost, AckWait brings the message back.
    async fn nak(&self, receipt: Receipt, delay: Duration) {
        let _renewing = self.renewing.lock().await;
        if let Err(error) = self.link.client.publish(receipt.reply, AckKind::Nak(Some(delay)).into()).await {
            warn!(%error, "nak not sent");
        }
    }

    /// Acks that are ready together share one confirmation. The first to be ready sends them all.
    async fn acknowledge(&self, id: MessageId, delivery: u32) {
        // No redelivery would make up for the loss of this one.
        if delivery >= self.config.policy.max_deliver {
            return self.settle(&[id], AckKind::Ack).await;
        }
        if lock(&self.holdings).queue_ack(id) {
            tokio::task::yield_now().await;
            let ids = lock(&self.holdings).take_acks();
            self.settle(&ids, AckKind::Ack).await;
        }
    }

    /// Repeats the acks or terms until the server confirms the last, which it takes last, then lets the messages go.
    async fn settle(&self, ids: &[MessageId], kind: AckKind) {
        // Boxed, as few messages' tasks come here.
        Box::pin(self.insist(ids, kind)).await;
    }

    async fn insist(&self, ids: &[MessageId], kind: AckKind) {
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
        let period = self.config.policy.ack_wait / 4;
        loop {
            tokio::time::sleep(period).await;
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
