//! Takes each delivery through its call to the step that follows.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_nats::HeaderMap;
use async_nats::jetstream::AckKind;
use bytes::Bytes;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::warn;

use super::api::insist;
use super::durable::Terms;
use super::holdings::{Admission, Holdings, MessageId, Receipt};
use super::ledger::{Ledger, Progress};
use super::line::Line;
use super::link::Link;
use super::{Config, dead_letters, feedback};
use crate::halt::Halt;
use crate::handler::Caller;
use crate::policy::{NatsPolicy, NatsStep};
use crate::sync::lock;
use crate::{Failure, Handler, Header, Message, Origin};

/// How often an ordered consumer asks whether the message before its own has been rescued.
const RESCUE_POLL: Duration = Duration::from_millis(100);

/// What the tasks of one stream share.
pub(super) struct Deliveries<H> {
    pub(super) config: Config,
    pub(super) link: Link,
    pub(super) ledger: Ledger,
    pub(super) terms: watch::Sender<Terms>,
    pub(super) holdings: Mutex<Holdings>,
    /// Signalled whenever a message is resolved or let go.
    pub(super) room: Notify,
    pub(super) tasks: TaskTracker,
    pub(super) caller: Caller<H>,
    pub(super) halt: Arc<Halt>,
    /// When a pull was last answered.
    pub(super) answered: Mutex<Option<Instant>>,
    /// Held while in-progress acks go out: one that followed a nak would undo its delay.
    pub(super) renewing: tokio::sync::Mutex<()>,
    line: Mutex<Line<Waiting>>,
    stream: Arc<str>,
    abort: CancellationToken,
}

struct Waiting {
    id: MessageId,
    message: Message,
    delivery: u32,
}

impl<H: Handler> Deliveries<H> {
    pub(super) fn new(
        config: Config,
        link: Link,
        caller: Caller<H>,
        halt: Arc<Halt>,
        abort: CancellationToken,
    ) -> Self {
        Self {
            stream: config.stream.as_str().into(),
            line: Line::new(config.calls.concurrency).into(),
            caller,
            ledger: Ledger::new(&config, link.clone()),
            config,
            link,
            terms: watch::Sender::default(),
            holdings: Mutex::default(),
            room: Notify::new(),
            tasks: TaskTracker::new(),
            halt,
            answered: Mutex::default(),
            renewing: tokio::sync::Mutex::default(),
            abort,
        }
    }

    /// The policy as the durable has it.
    pub(super) fn policy(&self) -> NatsPolicy {
        self.terms.borrow().policy
    }

    /// Starts work on a delivery, unless its message is being worked on already. Returns its sequence.
    pub(super) fn accept(self: &Arc<Self>, delivered: async_nats::Message) -> Option<u64> {
        let Some((delivered, id, receipt)) = self.link.identify(delivered) else {
            warn!("ignoring a message that is not from JetStream");
            return None;
        };
        if self.config.dead_letter_subject.as_deref() == Some(delivered.subject.as_str()) {
            self.halt.fail(feedback::loop_error(&self.config));
            return None;
        }
        let headers = delivered.headers.iter().flat_map(HeaderMap::iter).flat_map(|(name, values)| {
            values.iter().map(move |value| Header::new(name.to_string(), value.as_str().to_owned()))
        });
        let message = Message {
            key: Some(Bytes::copy_from_slice(delivered.subject.as_bytes())),
            headers: headers.collect(),
            payload: Some(delivered.payload),
            origin: Origin::Nats { stream: Arc::clone(&self.stream), sequence: id.sequence },
            raw_headers: None,
        };
        let delivery = receipt.delivery;
        if self.hold(id, receipt, &message) && lock(&self.line).join(Waiting { id, message, delivery }) {
            self.spawn(Self::work);
        }
        Some(id.sequence)
    }

    /// Says whether the message is owed a call. If all it lacks is an ack, that is sent.
    pub(super) fn hold(self: &Arc<Self>, id: MessageId, receipt: Receipt, message: &Message) -> bool {
        let admission = self.admit(id, receipt, message);
        if admission == Admission::Acknowledge {
            self.spawn(async move |this| this.settle(&[id], AckKind::Ack).await);
        }
        admission == Admission::Call
    }

    /// Starts a task that a shutdown waits for.
    pub(super) fn spawn<F>(self: &Arc<Self>, work: impl FnOnce(Arc<Self>) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (this, work) = (Arc::clone(self), work(Arc::clone(self)));
        self.tasks.spawn(self.abort.clone().run_until_cancelled_owned(async move {
            work.await;
            this.room.notify_one();
        }));
    }

    /// Makes calls until none waits. What follows a call gets a task of its own if it may take time.
    async fn work(self: Arc<Self>) {
        loop {
            let Some(Waiting { id, message, delivery }) = lock(&self.line).next() else { return };
            match self.call(id, &message, delivery).await {
                Ok(()) => self.acknowledge(id, delivery),
                Err(failure) => self.spawn(async move |this| this.follow_up(id, &message, &failure).await),
            }
            // A handler that never waits must not keep the thread from the acks.
            tokio::task::coop::consume_budget().await;
        }
    }

    pub(super) fn admit(&self, id: MessageId, receipt: Receipt, message: &Message) -> Admission {
        lock(&self.holdings).admit(id, receipt, message.weight(), Instant::now())
    }

    pub(super) async fn call(&self, id: MessageId, message: &Message, attempt: u32) -> Result<(), Failure> {
        if self.config.ordered {
            self.await_earlier_rescues(id).await;
        }
        let slot = match self.caller.free_slot() {
            Some(slot) => slot,
            None => self.caller.slot().await,
        };
        self.caller.call(slot, message, attempt).await
    }

    /// The server moves on when it gives a message up, and the next one must not overtake it.
    async fn await_earlier_rescues(&self, id: MessageId) {
        if self.terms.borrow().has_ledger && !lock(&self.holdings).follows_last_resolved(id) {
            while insist("read the ledger", || self.ledger.has_entry_before(id.sequence)).await {
                tokio::time::sleep(RESCUE_POLL).await;
            }
        }
    }

    async fn follow_up(&self, id: MessageId, message: &Message, failure: &Failure) {
        let Some((step, receipt)) = self.decide(id, failure) else { return };
        warn!(origin = %message.origin, delivery = receipt.delivery, %failure, ?step, "call failed");
        match step {
            Step::Retry(None) => {}
            Step::Retry(Some(delay)) => self.nak(receipt, delay).await,
            Step::Leave => {
                insist("write to the ledger", || self.ledger.mark(id, Progress::UsedUp)).await;
                lock(&self.holdings).release(id);
            }
            Step::GiveUp => self.give_up(id, message, receipt.delivery, failure).await,
        }
    }

    /// Decides by the latest delivery, and lets go under the same lock, so that the last one cannot slip in between.
    fn decide(&self, id: MessageId, failure: &Failure) -> Option<(Step, Receipt)> {
        let (policy, has_ledger) = (self.policy(), self.terms.borrow().has_ledger);
        let mut holdings = lock(&self.holdings);
        let receipt = holdings.receipt(id)?;
        let has_destination = self.config.dead_letter_subject.is_some();
        let step = match policy.after(failure, receipt.delivery, has_destination, fastrand::f64()) {
            NatsStep::Nak(delay) => Step::Retry(Some(delay)),
            NatsStep::Leave if receipt.delivery < policy.max_deliver => Step::Retry(None),
            NatsStep::Leave if has_ledger => Step::Leave,
            NatsStep::Leave | NatsStep::DeadLetter | NatsStep::Terminate => Step::GiveUp,
        };
        if matches!(step, Step::Retry(_)) {
            holdings.release(id);
        }
        Some((step, receipt))
    }

    /// Terminates the message, once its dead letter is stored.
    pub(super) async fn give_up(&self, id: MessageId, message: &Message, attempts: u32, failure: &Failure) {
        if self.dead_letter(id, message, attempts, &failure.to_string()).await {
            self.settle(&[id], AckKind::Term).await;
        } else {
            lock(&self.holdings).release(id);
        }
    }

    /// Says whether the message may be settled. If not, the consumer is stopping.
    pub(super) async fn dead_letter(&self, id: MessageId, message: &Message, attempts: u32, error: &str) -> bool {
        let stored = dead_letters::store(&self.link, &self.config, id, message, attempts, error).await;
        stored.map_err(|error| self.halt.fail(error)).is_ok()
    }
}

/// The policy's step, on the durable at hand.
#[derive(Debug)]
enum Step {
    /// After this delay, or after AckWait.
    Retry(Option<Duration>),
    /// The server will give it up, and the ledger must not take that for a stranding.
    Leave,
    GiveUp,
}
