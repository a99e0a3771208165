//! Plays the downstream service: answers each call from its message's script.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use hyper::StatusCode;
use tokio::sync::watch;

use super::{
    book::{Book, Line},
    tally::{Purpose, Tally},
};
use crate::{
    history::Recorder,
    messages::Catalogue,
    model::{Answer, Content, Digest, Event, MessageId, ProcessId},
    scenario::{Publish, Reply},
    subject::{Canned, Deployment},
    sync::lock,
};

/// The contract promises subjects that no call is held for 60 s.
const LONGEST_HOLD: Duration = Duration::from_secs(55);
/// A subject may poll a wrong path all through a scenario.
const REFUSALS_RECORDED: u32 = 100;

pub(crate) struct Handler {
    pub(super) service: Deployment,
    pub(super) catalogue: Arc<Catalogue>,
    /// Looks for a batch in each request, whatever the subject's file says.
    pub(super) surveys: bool,
    refusals: AtomicU32,
    pub(super) recorder: Recorder,
    /// A benchmark's calls go here, and not into the history.
    pub(crate) tally: Option<Arc<dyn Tally>>,
    book: Mutex<Book>,
    /// The names that were released, with the answer that their held calls get.
    released: watch::Sender<HashMap<String, Reply>>,
}

pub(super) enum Response<'a> {
    Canned(&'a Canned),
    Reset,
    /// Ackid did not start the caller.
    Stranger,
}

/// Records the end of a call, also when the subject hangs up and its future is dropped.
struct Ending<'a> {
    recorder: &'a Recorder,
    call: u64,
    answer: Answer,
    status: Option<u16>,
}

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.recorder.record(Event::CallEnded { call: self.call, answer: self.answer, status: self.status });
    }
}

impl Handler {
    pub(crate) fn new(service: Deployment, catalogue: Arc<Catalogue>, recorder: Recorder, purpose: Purpose) -> Self {
        let surveys = matches!(purpose, Purpose::Survey);
        let tally = if let Purpose::Benchmark(tally) = purpose { Some(tally) } else { None };
        let (refusals, book, released) = Default::default();
        Self { service, catalogue, surveys, refusals, recorder, tally, book, released }
    }

    pub(crate) fn expect_message(&self, id: MessageId, body: Digest, publish: Arc<Publish>) {
        let mut book = self.book();
        book.scripts.insert(id, publish);
        book.by_body.insert(body, id);
    }

    pub(crate) fn expect_caller(&self, process: ProcessId, group: &str, attempts: u32) {
        self.book().callers.insert(process, (group.to_owned(), attempts));
    }

    /// Ends the holds of these messages, present and future.
    pub(crate) fn release(&self, name: &str, answer: Reply) {
        self.released.send_modify(|released| _ = released.insert(name.to_owned(), answer));
    }

    pub(crate) fn release_all(&self) {
        let names: Vec<_> = self.book().scripts.values().map(|publish| publish.name.clone()).collect();
        self.released.send_modify(|released| names.into_iter().for_each(|name| _ = released.entry(name).or_default()));
    }

    /// Answers a request with these messages.
    pub(super) async fn call(&self, process: ProcessId, contents: Vec<Content>) -> Response<'_> {
        if let Some(tally) = &self.tally {
            return self.response(tally.call(&contents.iter().map(|content| content.id).collect::<Vec<_>>()).await).0;
        }
        let Some(mut lines) = self.book().look_up(process, &contents) else { return Response::Stranger };
        self.decide_holds(&mut lines);
        let delay = lines.iter().map(|line| line.delay).max().unwrap_or_default();
        let (is_held, batch) =
            (lines.iter().any(|line| line.reply == Reply::Hold), lines.get(1).map(|_| lines[0].call));
        let mut endings = Vec::new();
        for (Line { call, .. }, content) in lines.iter().zip(contents) {
            self.recorder.record(Event::CallStarted {
                call: *call,
                process,
                content,
                held: is_held || !delay.is_zero(),
                batch,
            });
            endings.push(Ending { recorder: &self.recorder, call: *call, answer: Answer::Abandoned, status: None });
        }
        if is_held {
            let mut released = self.released.subscribe();
            let is_free = |names: &HashMap<_, _>| {
                lines.iter().all(|line| line.reply != Reply::Hold || names.contains_key(&line.name))
            };
            let _ = tokio::time::timeout(LONGEST_HOLD, released.wait_for(is_free)).await;
            self.decide_holds(&mut lines);
        } else if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        let reply = Reply::worst(lines.iter().map(|line| line.reply));
        let ((response, status), mut book) = (self.response(reply), self.book());
        for (line, ending) in lines.iter().zip(&mut endings) {
            ending.answer = if line.reply.answer() == reply.answer() { reply.answer() } else { Answer::Collateral };
            ending.status = status;
            match ending.answer {
                Answer::Ok => _ = book.succeeded.insert(line.name.clone()),
                answer if batch.is_some() => book.note_failed_batch(line, answer),
                _ => {}
            }
        }
        response
    }

    pub(super) fn refuse(&self, process: ProcessId, request: String, status: StatusCode, message: Option<MessageId>) {
        if self.refusals.fetch_add(1, Ordering::Relaxed) < REFUSALS_RECORDED {
            self.recorder.record(Event::Unrouted { process, request, status: status.as_u16(), message });
        }
    }

    fn decide_holds(&self, lines: &mut [Line]) {
        let released = self.released.borrow();
        for line in lines.iter_mut().filter(|line| line.reply == Reply::Hold) {
            line.reply = released.get(&line.name).copied().unwrap_or(Reply::Hold);
        }
    }

    /// With its status, if it is one of several.
    fn response(&self, reply: Reply) -> (Response<'_>, Option<u16>) {
        let downstream = &self.service.handler;
        let answers = match reply {
            Reply::Ok | Reply::Hold => return (Response::Canned(&downstream.ok), None),
            Reply::Reset => return (Response::Reset, None),
            Reply::Retryable => &downstream.retryable,
            Reply::Permanent => &downstream.permanent,
        };
        let answer = &answers[self.book().turn(reply == Reply::Permanent) % answers.len()];
        (Response::Canned(answer), (answers.len() > 1).then(|| answer.status.0.as_u16()))
    }

    fn book(&self) -> MutexGuard<'_, Book> {
        lock(&self.book)
    }
}
