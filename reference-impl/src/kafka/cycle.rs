//! The life of one client, on its own thread: poll until told to stop, drain, commit, close.

use std::cell::Cell;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer as _;
use rdkafka::error::RDKafkaErrorCode;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tracing::debug;

use super::assignment::{Assignment, Client};
use super::committer::Committer;
use super::connection::create;
use super::supervisor::Supervisor;
use super::worker::Spawn;
use super::{Config, PollError, PollErrorKind};
use crate::Error;

const IDLE_POLL: Duration = Duration::from_millis(100);
/// While something other than a message is awaited.
const BUSY_POLL: Duration = Duration::from_millis(10);
const POLLS_IN_A_ROW: usize = 32;
/// For a broker to show that it is back. Polling stands still meanwhile.
const CONTACT: Duration = Duration::from_secs(1);
/// For the last commit of a shutdown.
pub(super) const SHUTDOWN_COMMIT: Duration = Duration::from_secs(5);
/// For calls in flight and the last commit together, once a login was rejected.
pub(super) const HALT: Duration = Duration::from_secs(2);

/// A running cycle, as its consumer sees it.
pub(super) struct Running {
    /// Cancelled when an error has ended the cycle and it starts to wind down.
    pub(super) failed: CancellationToken,
    /// Completes when the client is closed, and fails if its thread panicked.
    pub(super) closed: oneshot::Receiver<()>,
}

struct Cycle {
    client: Arc<Client>,
    committer: Committer,
    supervisor: Arc<Supervisor>,
    shutdown: CancellationToken,
    failed: CancellationToken,
    /// When every broker was reported down, unless a message has come since.
    cut_off_at: Cell<Option<Instant>>,
}

pub(super) fn open(
    config: &Arc<Config>,
    workers: Arc<dyn Spawn>,
    supervisor: Arc<Supervisor>,
    shutdown: CancellationToken,
) -> Result<Running, Error> {
    let no_thread = |error| Error::Client(format!("cannot start a thread: {error}"));
    let client: Arc<Client> = Arc::new(create(&config.client_config(), Assignment::new(Arc::clone(config), workers))?);
    // Only a pattern can be refused: the names are checked.
    let invalid = |error| Error::Setting { name: "topic".into(), problem: format!("a pattern is not valid ({error})") };
    client.subscribe(&config.topics()).map_err(invalid)?;
    let committer = Committer::start(Arc::clone(&client)).map_err(no_thread)?;
    let failed = CancellationToken::new();
    let cycle = Cycle { client, committer, supervisor, shutdown, failed: failed.clone(), cut_off_at: Cell::default() };
    let (report_closed, closed) = oneshot::channel();
    let run = move || {
        cycle.consume();
        cycle.drain();
        cycle.close();
        report_closed.send(()).ok();
    };
    thread::Builder::new().name("kafka-poll".into()).spawn(run).map_err(no_thread)?;
    Ok(Running { failed, closed })
}

/// A join may have to outwait one dead member, and then another that died while joining.
pub(super) fn join_limit(config: &Config) -> Duration {
    config.session_timeout * 2
}

impl Cycle {
    /// Takes what is ready, up to a limit. If nothing is, it waits for one message.
    fn poll(&self, timeout: Duration) -> Result<(), PollError> {
        let assignment = self.client.context();
        for _ in 0..POLLS_IN_A_ROW {
            let ready = self.client.poll(Duration::ZERO);
            let waited = ready.is_none();
            match ready.or_else(|| {
                assignment.flush(&self.client);
                self.client.poll(timeout)
            }) {
                Some(Ok(message)) => {
                    self.cut_off_at.set(None);
                    assignment.dispatch(&self.client, &message);
                }
                Some(Err(error)) => {
                    if error.rdkafka_error_code() == Some(RDKafkaErrorCode::AllBrokersDown) {
                        self.cut_off_at.set(self.cut_off_at.get().or(Some(Instant::now())));
                    }
                    return assignment.explain(&error).map_or(Ok(()), Err);
                }
                None => {}
            }
            if waited {
                break;
            }
        }
        Ok(())
    }

    fn consume(&self) {
        let mut tend_at = Instant::now();
        let mut timeout = IDLE_POLL;
        loop {
            // Under load this runs once per batch of messages, not once per message.
            let now = Instant::now();
            if now >= tend_at {
                if self.shutdown.is_cancelled() || self.supervisor.rejected.is_cancelled() {
                    return;
                }
                timeout = if self.client.context().tend(&self.client, now) { BUSY_POLL } else { IDLE_POLL };
                tend_at = now + BUSY_POLL / 2;
            }
            if let Err(error) = self.check_contact(now).and_then(|()| self.poll(timeout)) {
                let Some(pause) = self.supervisor.report(error) else { return self.failed.cancel() };
                thread::sleep(pause);
            }
        }
    }

    /// Only a new client goes back to the bootstrap servers, so one whose brokers have all moved is beyond repair.
    /// It is kept for as long as its membership can last, since a short outage is far more common.
    fn check_contact(&self, now: Instant) -> Result<(), PollError> {
        let config = &self.client.context().config;
        if self.cut_off_at.get().is_none_or(|since| now < since + config.session_timeout) {
            return Ok(());
        }
        self.cut_off_at.set(None);
        let answer = self.client.fetch_metadata(config.named_topic(), CONTACT).map(drop);
        answer.map_err(|error| PollError::new(PollErrorKind::Fatal, format!("no known broker answers: {error}")))
    }

    /// Lets calls in flight end and commits what is resolved.
    fn drain(&self) {
        let assignment = self.client.context();
        let config = &assignment.config;
        assignment.stop();
        let (for_calls, for_commit) = if self.failed.is_cancelled() {
            // After the session timeout the group has moved on, and would refuse the commit.
            (config.handover_timeout, config.session_timeout)
        } else {
            (config.calls.drain_timeout, SHUTDOWN_COMMIT)
        };
        let mut halt_at = None;
        let mut poll_until = |limit: Duration, done: &dyn Fn() -> bool| {
            let deadline = Instant::now() + limit;
            while !done() && Instant::now() < halt_at.unwrap_or(deadline).min(deadline) {
                self.poll_while_closing();
                if self.supervisor.rejected.is_cancelled() {
                    halt_at.get_or_insert(Instant::now() + HALT);
                }
            }
        };
        poll_until(for_calls, &|| !assignment.ownerships().iter().any(|ownership| ownership.is_working()));
        self.committer.finish();
        poll_until(for_commit, &|| self.committer.is_finished());
        // A client that closes in the middle of joining can stay behind as a member, and keep the next one out for a
        // session timeout. Resets that come closer together than that would keep every later one out.
        let has_successor = || self.supervisor.will_reconnect() && !self.shutdown.is_cancelled();
        let can_join = || self.client.client().fatal_error().is_none();
        poll_until(join_limit(config), &|| !(assignment.is_joining() && has_successor() && can_join()));
    }

    /// Leaves the group. librdkafka offers no deadline for this, so the consumer stops waiting instead.
    fn close(self) {
        self.client.context().release();
        self.committer.give_up();
        while !self.committer.is_finished() {
            self.poll_while_closing();
        }
        drop(self.client);
    }

    /// The strategy has had its say on this client. Only a rejected login is still news.
    fn poll_while_closing(&self) {
        match self.poll(BUSY_POLL) {
            Err(error) if error.kind == PollErrorKind::LoginRejected => drop(self.supervisor.report(error)),
            Err(error) => debug!(%error, "error while closing"),
            Ok(()) => {}
        }
    }
}
