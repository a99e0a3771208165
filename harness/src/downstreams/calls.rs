//! The calls of one request or one transaction, from their start to their end in the history.

use std::{sync::Arc, time::Duration};

use super::{book::Line, director::Director};
use crate::{
    model::{Answer, Content, Event, MessageId, ProcessId},
    scenario::Reply,
};

/// Those that are still open when it is dropped were abandoned.
pub(super) struct Calls {
    director: Arc<Director>,
    process: ProcessId,
    open: Vec<Line>,
    /// Where those that were begun last start in `open`.
    latest: usize,
    must_wait: bool,
    first: Option<u64>,
    is_batch: bool,
}

/// What the end of a call records beside its answer.
#[derive(Clone, Default)]
pub(super) struct Remarks {
    pub(super) status: Option<u16>,
    pub(super) error: Option<String>,
    /// When it took effect, if that was before Ackid knew.
    pub(super) since: Option<Duration>,
}

impl Calls {
    pub(super) fn new(director: Arc<Director>, process: ProcessId) -> Self {
        Self { director, process, open: Vec::new(), latest: 0, must_wait: false, first: None, is_batch: false }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub(super) fn has(&self, message: MessageId) -> bool {
        self.open.iter().any(|line| line.message() == Some(message))
    }

    /// A call for each of these. False for a caller that Ackid did not start.
    pub(super) fn begin(&mut self, contents: Vec<Content>) -> bool {
        let mut book = self.director.book();
        let ids: Vec<_> = contents.iter().map(|content| book.identify(content)).collect();
        let Some(mut lines) = book.look_up(self.process, &ids, &self.open) else { return false };
        drop(book);
        self.must_wait = self.director.must_wait(&mut lines);
        if self.open.is_empty() {
            self.first = lines.first().map(|line| line.call);
        }
        (self.latest, self.is_batch) = (self.open.len(), self.open.len() + lines.len() > 1);
        for (Line { call, .. }, content) in lines.iter().zip(contents) {
            let (process, held, batch) = (self.process, self.must_wait, self.first.filter(|_| self.is_batch));
            self.director.recorder.record(Event::CallStarted { call: *call, process, content, held, batch });
        }
        self.open.extend(lines);
        true
    }

    /// What those that were begun last get, when their scripts say that it is time.
    pub(super) async fn reply(&mut self) -> Reply {
        let lines = &mut self.open[self.latest..];
        if self.must_wait {
            self.director.wait(lines).await;
        }
        Reply::worst(lines.iter().map(|line| line.reply))
    }

    /// Ends those that were begun last, all with one reply.
    pub(super) fn answer(&mut self, reply: Reply, remarks: &Remarks) {
        let answer = reply.answer();
        self.end_from(
            self.latest,
            remarks,
            |line| if line.reply.answer() == answer { answer } else { Answer::Collateral },
        );
    }

    pub(super) fn end_latest(&mut self, answer: Answer, remarks: &Remarks) {
        self.end_from(self.latest, remarks, |_| answer);
    }

    pub(super) fn end_all(&mut self, remarks: &Remarks, answer: impl Fn(Option<MessageId>) -> Answer) {
        self.end_from(0, remarks, |line| answer(line.message()));
    }

    fn end_from(&mut self, index: usize, remarks: &Remarks, answer: impl Fn(&Line) -> Answer) {
        let mut book = self.director.book();
        for line in self.open.drain(index..) {
            let (answer, Remarks { status, error, since }) = (answer(&line), remarks.clone());
            match answer {
                Answer::Ok => _ = book.succeeded.insert(line.name.clone()),
                Answer::Abandoned => {}
                _ if self.is_batch || answer == Answer::Collateral => book.note_failed_batch(&line, answer),
                _ => {}
            }
            let since_us = since.filter(|_| answer == Answer::Ok).map(|since| since.as_micros() as u64);
            self.director.recorder.record(Event::CallEnded { call: line.call, answer, status, error, since_us });
        }
        self.latest = self.open.len();
    }
}

impl Drop for Calls {
    fn drop(&mut self) {
        self.end_all(&Remarks::default(), |_| Answer::Abandoned);
    }
}
