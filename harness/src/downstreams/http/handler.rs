//! Plays the downstream service: answers each call from its message's script.

use std::sync::{
    Arc,
    atomic::{AtomicU32, AtomicUsize, Ordering},
};

use hyper::StatusCode;

use super::tally::{Purpose, Tally};
use crate::{
    downstreams::{
        calls::{Calls, Remarks},
        director::Director,
    },
    messages::Catalogue,
    model::{Content, Event, MessageId, ProcessId},
    scenario::Reply,
    subject::{Canned, Deployment},
};

/// A subject may poll a wrong path all through a scenario.
const REFUSALS_RECORDED: u32 = 100;

pub(crate) struct Handler {
    pub(super) service: Deployment,
    pub(super) catalogue: Arc<Catalogue>,
    /// Looks for a batch in each request, whatever the subject's file says.
    pub(super) surveys: bool,
    refusals: AtomicU32,
    pub(super) director: Arc<Director>,
    /// A benchmark's calls go here, and not into the history.
    pub(crate) tally: Option<Arc<dyn Tally>>,
    /// How many requests have had a retryable and a permanent answer.
    failures: [AtomicUsize; 2],
}

pub(super) enum Response<'a> {
    Canned(&'a Canned),
    Reset,
    /// Ackid did not start the caller.
    Stranger,
}

impl Handler {
    pub(crate) fn new(
        service: Deployment,
        catalogue: Arc<Catalogue>,
        director: Arc<Director>,
        purpose: Purpose,
    ) -> Self {
        let surveys = matches!(purpose, Purpose::Survey);
        let tally = if let Purpose::Benchmark(tally) = purpose { Some(tally) } else { None };
        let (refusals, failures) = Default::default();
        Self { service, catalogue, surveys, refusals, director, tally, failures }
    }

    /// Answers a request with these messages.
    pub(super) async fn call(&self, process: ProcessId, contents: Vec<Content>) -> Response<'_> {
        if let Some(tally) = &self.tally {
            return self.response(tally.call(&contents.iter().map(|content| content.id).collect::<Vec<_>>()).await).0;
        }
        // Its attempts are made elsewhere, so this is only a lookup on the way.
        if !self.service.downstreams.claims().is_empty() {
            return self.response(Reply::Ok).0;
        }
        let mut calls = Calls::new(self.director.clone(), process);
        if !calls.begin(contents) {
            return Response::Stranger;
        }
        let reply = calls.reply().await;
        let (response, status) = self.response(reply);
        calls.answer(reply, &Remarks { status, ..Remarks::default() });
        response
    }

    pub(super) fn refuse(&self, process: ProcessId, request: String, status: StatusCode, message: Option<MessageId>) {
        if self.refusals.fetch_add(1, Ordering::Relaxed) < REFUSALS_RECORDED {
            self.director.recorder.record(Event::Unrouted { process, request, status: status.as_u16(), message });
        }
    }

    /// With its status, if it is one of several.
    fn response(&self, reply: Reply) -> (Response<'_>, Option<u16>) {
        let table = &self.service.handler;
        let answers = match reply {
            Reply::Ok | Reply::Hold => return (Response::Canned(&table.ok), None),
            Reply::Reset => return (Response::Reset, None),
            Reply::Retryable => &table.retryable,
            Reply::Permanent => &table.permanent,
        };
        let turn = self.failures[usize::from(reply == Reply::Permanent)].fetch_add(1, Ordering::Relaxed);
        let answer = &answers[turn % answers.len()];
        (Response::Canned(answer), (answers.len() > 1).then(|| answer.status.0.as_u16()))
    }
}
