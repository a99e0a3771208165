//! Takes one partition's messages through calls, retries and dead letters.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_util::sync::CancellationToken;
use tracing::warn;

use super::batch::Batch;
use super::dead_letters::DeadLetters;
use super::lease::Lease;
use super::ownership::Ownership;
use super::partition::Partition;
use super::supervisor::Supervisor;
use super::{Config, Order};
use crate::halt::Halt;
use crate::handler::{Caller, Slot};
use crate::policy::KafkaStep;
use crate::sync::lock;
use crate::{Handler, Message};

/// Starts workers, and hides the handler's type from the polling side.
pub(super) trait Spawn: Send + Sync {
    fn spawn(self: Arc<Self>, ownership: Arc<Ownership>, lease: Arc<Lease>) -> UnboundedSender<Batch>;
}

/// What all workers share. It outlives cycles, and so does the limit on calls.
pub(super) struct Workers<H> {
    config: Arc<Config>,
    caller: Caller<H>,
    topic_callers: Mutex<HashMap<Arc<str>, Arc<Caller<H>>>>,
    dead_letters: DeadLetters,
    pub(super) halt: Halt,
    /// A partition that comes back waits here for the call left over from its earlier ownership.
    turns: Mutex<HashMap<Partition, Arc<tokio::sync::Mutex<()>>>>,
    runtime: Handle,
    /// Drops even calls in flight.
    abort: CancellationToken,
}

pub(super) enum Round {
    Resolved,
    Owed,
}

impl<H: Handler> Spawn for Workers<H> {
    fn spawn(self: Arc<Self>, ownership: Arc<Ownership>, lease: Arc<Lease>) -> UnboundedSender<Batch> {
        let (sender, batches) = unbounded_channel();
        ownership.start_work();
        self.runtime.clone().spawn(async move {
            let owed = self.abort.run_until_cancelled(self.work(&ownership, &lease, batches)).await;
            ownership.end_work(owed.flatten());
        });
        sender
    }
}

impl<H: Handler> Workers<H> {
    pub(super) fn new(config: Arc<Config>, handler: H, supervisor: Arc<Supervisor>, abort: CancellationToken) -> Self {
        Self {
            topic_callers: Mutex::default(),
            caller: Caller::new(handler, config.calls),
            dead_letters: DeadLetters::new(config.connection.clone(), supervisor),
            halt: Halt::new(abort.child_token()),
            config,
            turns: Mutex::default(),
            runtime: Handle::current(),
            abort,
        }
    }

    /// Works until stopped, or until a message is owed, whose offset it then returns.
    async fn work(
        self: &Arc<Self>,
        ownership: &Arc<Ownership>,
        lease: &Arc<Lease>,
        mut batches: UnboundedReceiver<Batch>,
    ) -> Option<i64> {
        let turn = Arc::clone(lock(&self.turns).entry(ownership.partition.clone()).or_default());
        let _turn = ownership.stopping.run_until_cancelled(turn.lock()).await?;
        let caller = self.caller_of(&ownership.partition.topic);
        if self.config.order == Order::Key {
            return self.work_by_key(&caller, ownership, lease, batches).await;
        }
        loop {
            let batch = ownership.stopping.run_until_cancelled(batches.recv()).await??;
            ownership.unbuffer(batch.weight());
            for (offset, message) in batch.into_records(&ownership.partition) {
                match self.round(&caller, ownership, lease, &message).await? {
                    Round::Resolved => ownership.resolve(offset),
                    Round::Owed => return Some(offset),
                }
                // A handler that never waits must not keep the thread from the other partitions.
                tokio::task::coop::consume_budget().await;
            }
        }
    }

    fn caller_of(&self, topic: &Arc<str>) -> Arc<Caller<H>> {
        let first = || self.caller.for_source(self.config.reads_several()).into();
        Arc::clone(lock(&self.topic_callers).entry(Arc::clone(topic)).or_insert_with(first))
    }

    /// The calls for one delivery. `None` if the partition was stopped first.
    pub(super) async fn round(
        &self,
        caller: &Caller<H>,
        ownership: &Ownership,
        lease: &Lease,
        message: &Message,
    ) -> Option<Round> {
        let destination = self.config.dead_letter_topic.as_deref();
        let mut attempt = 0;
        loop {
            attempt += 1;
            let slot = match caller.free_slot().filter(|_| lease.holds(Instant::now())) {
                Some(slot) => slot,
                None => ownership.stopping.run_until_cancelled(leased_slot(caller, lease)).await?,
            };
            // The slot and the revocation can arrive together.
            if ownership.stopping.is_cancelled() {
                return None;
            }
            let Err(failure) = caller.call(slot, message, attempt).await else {
                return Some(Round::Resolved);
            };
            let step = self.config.policy.after(&failure, attempt, destination.is_some(), fastrand::f64());
            warn!(origin = %message.origin, attempt, %failure, ?step, "call failed");
            match step {
                KafkaStep::Retry(gap) => ownership.stopping.run_until_cancelled(tokio::time::sleep(gap)).await?,
                KafkaStep::Commit => return Some(Round::Resolved),
                KafkaStep::Rewind => return Some(Round::Owed),
                KafkaStep::DeadLetter => {
                    let error = failure.to_string();
                    let stored = Box::pin(self.dead_letters.store(destination?, message, attempt, &error));
                    let stored = ownership.released.run_until_cancelled(stored).await?;
                    return stored.map(|()| Round::Resolved).map_err(|error| self.halt.fail(error)).ok();
                }
            }
        }
    }
}

async fn leased_slot<'a>(caller: &'a Caller<impl Handler>, lease: &Lease) -> Slot<'a> {
    let slot = caller.slot().await;
    while !lease.holds(Instant::now()) {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    slot
}
