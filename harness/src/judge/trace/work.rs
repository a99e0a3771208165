//! The deliveries of a message, the attempts on it, and what those leave behind.

use crate::{
    judge::cause::{Blow, Cause, Route},
    model::{Answer, Content, NEVER, Position, ProcessId, TICK, Time},
};

#[derive(Clone, Copy)]
pub(crate) struct Delivery {
    pub(crate) at: Time,
    pub(crate) process: ProcessId,
    pub(crate) count: u32,
    pub(crate) requested: Time,
    /// Where it came from, if from a retry topic.
    pub(crate) copy: Option<Position>,
}

impl Delivery {
    /// The causes for a delivery that came out of its turn: either it or the next one may lead to a repeat.
    pub(crate) fn out_of_turn<'h>(&self, blow: Blow<'h>, route: Route) -> [Cause<'h>; 2] {
        [self.at, self.at + TICK].map(|at| blow.reaching(at, route))
    }
}

/// One try on a downstream.
#[derive(Clone, Copy)]
pub(crate) struct Attempt<'h> {
    pub(crate) process: ProcessId,
    pub(crate) content: &'h Content,
    pub(crate) started: Time,
    /// `NEVER` while it is in flight.
    pub(crate) ended: Time,
    /// When the history says so, which for a commit is later.
    pub(crate) reported: Time,
    /// PostgreSQL's, where no script asked for one.
    pub(crate) error: Option<&'h str>,
    pub(crate) answer: Option<Answer>,
    pub(crate) status: Option<u16>,
    /// The same for all the attempts of a request that carries several messages.
    pub(crate) batch: Option<u64>,
}

impl<'h> Attempt<'h> {
    pub(super) fn pending(process: ProcessId, content: &'h Content, started: Time) -> Self {
        let (answer, status, batch, error) = Default::default();
        Self { process, content, started, ended: NEVER, reported: NEVER, answer, status, batch, error }
    }

    pub(crate) fn is(&self, answer: Answer) -> bool {
        self.answer == Some(answer)
    }

    pub(crate) fn effect(&self) -> Effect {
        match self.answer {
            None => Effect::Pending,
            Some(Answer::Ok) => Effect::Committed(self.ended),
            Some(_) => Effect::Aborted,
        }
    }

    /// It failed in a batch, which does not tell the subject which message is to blame.
    pub(crate) fn is_shared_failure(&self) -> bool {
        self.batch.is_some() && (self.is(Answer::Retryable) || self.is(Answer::Permanent))
    }

    /// As in ` (status 429)`, where that tells which of several answers it got.
    pub(crate) fn status_remark(&self) -> String {
        self.status.map(|status| format!(" (status {status})")).unwrap_or_default()
    }

    pub(crate) fn may_be_retried(&self) -> bool {
        self.is(Answer::Retryable) || self.is(Answer::Abandoned)
    }
}

/// One write to the dead-letter destination, or to a retry topic.
#[derive(Clone, Copy)]
pub(crate) struct Letter<'h> {
    pub(crate) process: ProcessId,
    pub(crate) content: &'h Content,
    pub(crate) sent: Time,
    /// It asked for no more than one node to have it.
    pub(crate) unreplicated: bool,
    /// The broker took it for a second copy, and confirmed it without storing it.
    pub(crate) is_duplicate: bool,
    /// Committed from when the broker's confirmation reached the tap.
    pub(crate) effect: Effect,
    /// When that confirmation went on to the subject.
    pub(crate) confirmed: Option<Time>,
    /// When it was refused, or a fault hit it.
    pub(crate) faulted: Option<Time>,
}

/// What an attempt or a dead letter leaves behind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    Pending,
    Committed(Time),
    Aborted,
}

impl Effect {
    pub(crate) fn committed(self) -> Option<Time> {
        if let Self::Committed(at) = self { Some(at) } else { None }
    }
}

/// A copy of a message in a retry topic.
pub(crate) struct Forward<'h> {
    pub(crate) write: Letter<'h>,
    /// `None` if the tap never learned it, or if an earlier try of the same write has it.
    pub(crate) position: Option<Position>,
    /// When the first settlement that covers it was sent.
    pub(crate) settlement_sent: Option<Time>,
}

impl<'h> Letter<'h> {
    pub(crate) fn is_refused(&self) -> bool {
        self.effect == Effect::Aborted
    }

    pub(super) fn pending(process: ProcessId, content: &'h Content, sent: Time) -> Self {
        Self {
            process,
            content,
            sent,
            unreplicated: false,
            is_duplicate: false,
            effect: Effect::Pending,
            confirmed: None,
            faulted: None,
        }
    }
}
