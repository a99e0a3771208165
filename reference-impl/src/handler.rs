//! The handler contract, and the guard that every call runs in.

use std::fmt::Display;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures::FutureExt;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::error::{require, require_timeout};
use crate::{Error, Message};

/// The application's work on one message.
pub trait Handler: Send + Sync + 'static {
    /// Handles `message`. A panic, or running past [`Calls::timeout`], counts as a retryable failure.
    fn handle(&self, message: &Message, context: Context<'_>) -> impl Future<Output = Result<(), Failure>> + Send;
}

/// Who a call is for. It is read from the message's own headers, so nothing carries over between messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Context<'a> {
    /// The `tenant-id` header.
    pub tenant: Option<&'a str>,
    /// The `user-id` header.
    pub user: Option<&'a str>,
    /// The W3C `traceparent` header.
    pub traceparent: Option<&'a str>,
    /// Counted from 1: the call of this round on Kafka, the delivery on NATS.
    pub attempt: u32,
}

impl<'a> Context<'a> {
    /// The context of a call for `message`. A header that is not UTF-8 counts as absent.
    pub fn of(message: &'a Message, attempt: u32) -> Self {
        let text = |name| str::from_utf8(message.header(name)?).ok();
        Self { tenant: text("tenant-id"), user: text("user-id"), traceparent: text("traceparent"), attempt }
    }
}

/// A failed call, and whether another could succeed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct Failure {
    retryable: bool,
    reason: String,
}

impl Failure {
    /// A failure that may pass, such as an unreachable service.
    pub fn retryable(reason: impl Display) -> Self {
        Self { retryable: true, reason: reason.to_string() }
    }

    /// A failure that calling again would repeat or make worse.
    pub fn permanent(reason: impl Display) -> Self {
        Self { retryable: false, reason: reason.to_string() }
    }

    /// Whether the message may be tried again.
    pub fn is_retryable(&self) -> bool {
        self.retryable
    }
}

/// Limits on handler calls.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Calls {
    /// Most calls in flight at once, over all sources. Default 8. If there are several and this is above 1, no source
    /// gets the last slot too, so one whose calls hang does not stop the others.
    pub concurrency: usize,
    /// A call that takes longer is dropped. Default 60 s.
    pub timeout: Duration,
    /// How long a shutdown waits for calls in flight. Default 20 s.
    pub drain_timeout: Duration,
}

impl Default for Calls {
    fn default() -> Self {
        Self { concurrency: 8, timeout: Duration::from_secs(60), drain_timeout: Duration::from_secs(20) }
    }
}

impl Calls {
    pub(crate) fn validate(&self) -> Result<(), Error> {
        require((1..=1_000_000).contains(&self.concurrency), "concurrency", "it must be between 1 and 1,000,000")?;
        require_timeout(self.timeout, "calls.timeout")?;
        require_timeout(self.drain_timeout, "calls.drain_timeout")
    }
}

/// Runs a handler within its limits.
pub(crate) struct Caller<H> {
    handler: Arc<H>,
    slots: Arc<Semaphore>,
    /// What one of several sources may have of the slots and of the line for them.
    share: Option<Semaphore>,
    calls: Calls,
}

/// The right to make one call.
pub(crate) struct Slot<'a> {
    _slot: SemaphorePermit<'a>,
    _share: Option<SemaphorePermit<'a>>,
}

impl<H: Handler> Caller<H> {
    pub(crate) fn new(handler: H, calls: Calls) -> Self {
        Self { handler: handler.into(), slots: Semaphore::new(calls.concurrency).into(), share: None, calls }
    }

    /// The same handler and slots, for one source. One that `has_company` leaves a slot to the others.
    pub(crate) fn for_source(&self, has_company: bool) -> Self {
        let share = has_company.then(|| Semaphore::new(self.calls.concurrency.saturating_sub(1).max(1)));
        Self { handler: Arc::clone(&self.handler), slots: Arc::clone(&self.slots), share, calls: self.calls }
    }

    /// Waits in line for the right to make one call.
    pub(crate) async fn slot(&self) -> Slot<'_> {
        let _share = match &self.share {
            Some(share) => share.acquire().await.ok(),
            None => None,
        };
        Slot { _share, _slot: self.slots.acquire().await.expect("the semaphore is never closed") }
    }

    /// The right to make one call, if there is no line.
    pub(crate) fn free_slot(&self) -> Option<Slot<'_>> {
        let _share = self.share.as_ref().map(Semaphore::try_acquire).transpose().ok()?;
        Some(Slot { _share, _slot: self.slots.try_acquire().ok()? })
    }

    /// Makes one call, and frees the slot when it ends.
    pub(crate) async fn call(&self, _slot: Slot<'_>, message: &Message, attempt: u32) -> Result<(), Failure> {
        // The async block also catches a handler that panics before it returns its future.
        let call = AssertUnwindSafe(async { self.handler.handle(message, Context::of(message, attempt)).await });
        let mut call = pin!(call.catch_unwind());
        // A timer costs more than a short call does.
        let ended = match futures::poll!(&mut call) {
            Poll::Ready(ended) => Ok(ended),
            Poll::Pending => tokio::time::timeout(self.calls.timeout, call).await,
        };
        match ended {
            Ok(Ok(result)) => result,
            Ok(Err(panic)) => {
                let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
                Err(Failure::retryable(format_args!("the handler panicked: {}", text.unwrap_or("no message"))))
            }
            Err(_) => Err(Failure::retryable(format_args!("the handler took longer than {:?}", self.calls.timeout))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Header, Origin};

    struct ByAttempt;

    impl Handler for ByAttempt {
        async fn handle(&self, _: &Message, context: Context<'_>) -> Result<(), Failure> {
            match context.attempt {
                1 => panic!("boom"),
                2 => std::future::pending().await,
                _ => Ok(()),
            }
        }
    }

    fn message() -> Message {
        Message::new(Origin::Nats { stream: "orders".into(), sequence: 1 }, None)
    }

    #[tokio::test]
    async fn a_panic_and_a_hang_are_retryable_and_free_the_slot() {
        let calls = Calls { concurrency: 1, timeout: Duration::from_millis(1), ..Calls::default() };
        let caller = Caller::new(ByAttempt, calls);
        let call = async |attempt| caller.call(caller.slot().await, &message(), attempt).await;
        assert_eq!(call(1).await, Err(Failure::retryable("the handler panicked: boom")));
        assert_eq!(call(2).await, Err(Failure::retryable("the handler took longer than 1ms")));
        assert_eq!(call(3).await, Ok(()));
    }

    #[test]
    fn sources_share_the_slots_and_none_takes_them_all() {
        let all = Caller::new(ByAttempt, Calls { concurrency: 3, ..Calls::default() });
        let (stuck, other, alone) = (all.for_source(true), all.for_source(true), all.for_source(false));
        let slots = [&stuck, &stuck, &stuck, &other, &other].map(Caller::free_slot);
        assert_eq!(slots.each_ref().map(Option::is_some), [true, true, false, true, false]);
        drop(slots);
        assert!([&alone; 3].map(Caller::free_slot).iter().all(Option::is_some));
    }

    #[tokio::test]
    async fn with_one_slot_a_backlog_does_not_stand_in_line_before_another_source() {
        let all = Caller::new(ByAttempt, Calls { concurrency: 1, ..Calls::default() });
        let (busy, other) = (all.for_source(true), all.for_source(true));
        let in_flight = busy.slot().await;
        let (mut backlog, mut latecomer) = (pin!(busy.slot()), pin!(other.slot()));
        assert!(futures::poll!(&mut backlog).is_pending() && futures::poll!(&mut latecomer).is_pending());
        drop(in_flight);
        assert!(futures::poll!(&mut backlog).is_pending() && futures::poll!(&mut latecomer).is_ready());
    }

    #[test]
    fn context_comes_from_the_headers_and_an_absent_one_stays_absent() {
        let mut message = message();
        message.headers = vec![Header::new("Tenant-Id", "acme"), Header::new("traceparent", &b"\xff"[..])];
        let expected = Context { tenant: Some("acme"), user: None, traceparent: None, attempt: 2 };
        assert_eq!(Context::of(&message, 2), expected);
    }
}
