//! A handler that reports its calls, and a running consumer to watch.

use std::time::Duration;

use ackid_reference::{Context, Error, Failure, Handler, Message};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(90);

pub(crate) async fn in_time<T>(what: &str, event: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, event).await.unwrap_or_else(|_| panic!("still waiting for {what}"))
}

/// For what a broker only tells when asked.
pub(crate) async fn until<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    in_time(what, async {
        loop {
            match look().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(25)).await,
            }
        }
    })
    .await
}

pub(crate) struct Call {
    /// The payload's first word.
    pub(crate) word: String,
    pub(crate) attempt: u32,
    pub(crate) message: Message,
}

/// Fails for good on `bad`, always but retryably on `flaky`, and never ends a call on `stuck`.
pub(crate) struct Probe {
    calls: UnboundedSender<Call>,
    /// It ends no call at all.
    hangs: bool,
}

impl Handler for Probe {
    async fn handle(&self, message: &Message, context: Context<'_>) -> Result<(), Failure> {
        let word = message.payload.as_deref().unwrap().split(|byte| *byte == b' ').next().unwrap();
        let word = str::from_utf8(word).unwrap();
        self.calls.send(Call { word: word.into(), attempt: context.attempt, message: message.clone() }).ok();
        match word {
            _ if self.hangs => std::future::pending().await,
            "stuck" => std::future::pending().await,
            "bad" => Err(Failure::permanent("bad")),
            "flaky" => Err(Failure::retryable("flaky")),
            _ => Ok(()),
        }
    }
}

pub(crate) struct Running {
    calls: UnboundedReceiver<Call>,
    run: JoinHandle<Result<(), Error>>,
    stop: oneshot::Sender<()>,
}

impl Running {
    pub(crate) fn start<F>(hangs: bool, run: impl FnOnce(Probe, oneshot::Receiver<()>) -> F) -> Self
    where
        F: Future<Output = Result<(), Error>> + Send + 'static,
    {
        tracing_subscriber::fmt().with_test_writer().try_init().ok();
        let ((sender, calls), (stop, stopped)) = (unbounded_channel(), oneshot::channel());
        Self { calls, run: tokio::spawn(run(Probe { calls: sender, hangs }, stopped)), stop }
    }

    pub(crate) async fn call(&mut self) -> Call {
        match in_time("a call", self.calls.recv()).await {
            Some(call) => call,
            None => panic!("the consumer ended: {:?}", (&mut self.run).await),
        }
    }

    pub(crate) async fn words(&mut self, count: usize) -> Vec<String> {
        let mut words = Vec::new();
        while words.len() < count {
            words.push(self.call().await.word);
        }
        words
    }

    /// Ends it between two steps, so that it settles and releases nothing.
    pub(crate) async fn crash(self) {
        self.run.abort();
        self.run.await.unwrap_err();
    }

    /// Returns the words of the calls that nobody has looked at.
    pub(crate) async fn stop(mut self) -> Vec<String> {
        self.stop.send(()).ok();
        in_time("the shutdown", self.run).await.unwrap().unwrap();
        std::iter::from_fn(|| self.calls.try_recv().ok()).map(|call| call.word).collect()
    }

    pub(crate) async fn failure(self) -> Error {
        in_time("the consumer to fail", self.run).await.unwrap().unwrap_err()
    }
}

#[track_caller]
pub(crate) fn assert_names(error: &Error, parts: &[&str]) {
    let text = error.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "`{text}` lacks one of {parts:?}");
}
