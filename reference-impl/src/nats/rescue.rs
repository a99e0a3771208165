//! Gives stranded messages their call: those whose last delivery was lost, say to a crash.
//!
//! A crash spends a delivery of every message that was held, so a stranded one may never have had a call.

use std::ops::ControlFlow::{self, Break, Continue};

use async_nats::jetstream::AckKind;
use serde_json::json;
use tokio::time::sleep;
use tracing::warn;

use super::api::{ApiError, insist};
use super::delivery::Deliveries;
use super::holdings::MessageId;
use super::ledger::{Entry, Progress};
use super::stored::{self, Stored};
use crate::sync::lock;
use crate::{Handler, Message};

/// A message whose calls keep ending the process has to be given up some time.
const MAX_CALLS: u32 = 3;

impl<H: Handler> Deliveries<H> {
    /// Takes one message at a time, so that a crash counts against no other. Returns once the consumer stops.
    pub(super) async fn rescue_stranded(&self) {
        while let Some(claimed) = self.halt.stop.run_until_cancelled(insist("read the ledger", || self.claim())).await {
            let Some(entry) = claimed else { continue };
            let period = self.policy().ack_wait / 4;
            let keep_claim = async {
                loop {
                    sleep(period).await;
                    self.link.session().await;
                    self.ledger.answer(&entry, AckKind::Progress).await;
                }
            };
            tokio::select! {
                () = self.close(&entry) => {}
                never = keep_claim => never,
            }
        }
    }

    async fn claim(&self) -> Result<Option<Entry>, ApiError> {
        let replicas = self.terms.subscribe().wait_for(|terms| terms.has_ledger).await.map_or(1, |it| it.replicas);
        let claimed = self.ledger.claim(self.config.io_timeout).await;
        if claimed.is_err() {
            // It may have been deleted.
            self.ledger.prepare(replicas, self.config.policy.ack_wait).await?;
        }
        claimed
    }

    async fn close(&self, entry: &Entry) {
        let stored = match entry.sequence {
            Some(sequence) => self.fetch(sequence).await,
            None => None,
        };
        if let Some(stored) = stored
            && !self.rescue(stored).await
        {
            return self.ledger.answer(entry, AckKind::Nak(Some(self.policy().ack_wait / 4))).await;
        }
        insist("strike a message from the ledger", || self.ledger.strike(entry)).await;
    }

    async fn fetch(&self, sequence: u64) -> Option<Stored> {
        let read = || stored::fetch(&self.link, &self.config.stream, json!({ "seq": sequence }));
        insist("read a stranded message", read).await
    }

    /// Says whether nothing more is owed to the message.
    async fn rescue(&self, Stored { id, message, .. }: Stored) -> bool {
        {
            let holdings = lock(&self.holdings);
            if holdings.is_resolved(id) {
                return true;
            }
            // That call may yet succeed.
            if holdings.receipt(id).is_some() {
                return false;
            }
        }
        match insist("read the ledger", || self.ledger.progress(id)).await {
            Progress::UsedUp => return true,
            Progress::Resolved => {}
            Progress::Calls(calls) => {
                if let Break(is_closed) = self.resolve(id, &message, calls).await {
                    return is_closed;
                }
                // Before the ack, so that no instance calls for a message that was acknowledged.
                insist("write to the ledger", || self.ledger.mark(id, Progress::Resolved)).await;
            }
        }
        // A work queue keeps a message until it is acknowledged.
        self.admit(id, self.receipt_without_delivery(id), &message);
        self.settle(&[id], AckKind::Ack).await;
        true
    }

    /// Goes on if an ack is due, and otherwise says whether nothing more is owed.
    async fn resolve(&self, id: MessageId, message: &Message, calls: u32) -> ControlFlow<bool> {
        let mut attempts = self.policy().max_deliver.saturating_add(calls);
        let error = if calls < MAX_CALLS {
            // The slot is given back between tries, so that a ledger that is out of order holds up no other stream.
            let begin = || async {
                let Some(slot) = self.halt.stop.run_until_cancelled(self.caller.slot()).await else { return Ok(None) };
                self.ledger.mark(id, Progress::Calls(calls + 1)).await.map(|()| Some(slot))
            };
            let Some(slot) = insist("write to the ledger", begin).await else { return Break(false) };
            warn!(origin = %message.origin, "calling for a message that the server gave up on");
            attempts = attempts.saturating_add(1);
            self.caller.call(slot, message, attempts).await.err().map(|failure| failure.to_string())
        } else {
            Some("stranded: the process ended during each of its calls".to_owned())
        };
        if let Some(error) = error {
            warn!(origin = %message.origin, error, "giving up a stranded message");
            if self.config.dead_letter_subject.is_none() {
                return Break(true);
            }
            if !self.dead_letter(id, message, attempts, &error).await {
                return Break(false);
            }
        }
        Continue(())
    }
}
