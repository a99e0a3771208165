//! The worker for [`Order::Key`](super::Order::Key): a task for the first message of each key.

use std::mem::take;
use std::sync::Arc;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinSet;

use super::batch::Batch;
use super::lease::Lease;
use super::ownership::Ownership;
use super::window::Window;
use super::worker::{Round, Workers};
use crate::handler::Caller;
use crate::sync::lock;
use crate::{Handler, Message};

/// Counts a batch against the prefetch for as long as one of its messages is held.
struct Buffered(Arc<Ownership>, usize);

impl Drop for Buffered {
    fn drop(&mut self) {
        self.0.unbuffer(self.1);
    }
}

impl<H: Handler> Workers<H> {
    /// Returns the first owed offset, once all before it are resolved and no call is in flight.
    pub(super) async fn work_by_key(
        self: &Arc<Self>,
        caller: &Arc<Caller<H>>,
        ownership: &Arc<Ownership>,
        lease: &Arc<Lease>,
        mut batches: UnboundedReceiver<Batch>,
    ) -> Option<i64> {
        let mut window = Window::new(take(&mut *lock(&ownership.resolved_ahead)));
        let mut rounds = JoinSet::new();
        let start = |rounds: &mut JoinSet<_>, next: Option<(i64, (Message, Arc<Buffered>))>| {
            let Some((offset, (message, buffered))) = next else { return };
            let (this, caller, lease) = (Arc::clone(self), Arc::clone(caller), Arc::clone(lease));
            rounds
                .spawn(async move { (offset, this.round(&caller, &buffered.0, &lease, &message).await, message.key) });
        };
        let mut stopped = false;
        loop {
            let has_room = !stopped && window.has_room();
            tokio::select! {
                biased;
                Some(ended) = rounds.join_next() => match ended {
                    Ok((offset, Some(Round::Resolved), key)) => start(&mut rounds, window.resolve(offset, &key)),
                    Ok((offset, Some(Round::Owed), _)) => window.owe(offset),
                    Ok((_, None, _)) | Err(_) => stopped = true,
                },
                batch = ownership.stopping.run_until_cancelled(batches.recv()), if has_room => match batch.flatten() {
                    Some(batch) => {
                        let buffered = Arc::new(Buffered(Arc::clone(ownership), batch.weight()));
                        for (offset, message) in batch.into_records(&ownership.partition) {
                            start(&mut rounds, window.admit(offset, message.key.clone(), (message, Arc::clone(&buffered))));
                        }
                    }
                    None => stopped = true,
                },
                else => break,
            }
            if let Some(offset) = window.advance() {
                ownership.resolve(offset);
            }
        }
        let owed = window.owed().filter(|_| !stopped);
        *lock(&ownership.resolved_ahead) = window.into_resolved_ahead();
        owed
    }
}
