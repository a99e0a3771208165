//! The deliveries of a message, the attempts on it, and what those leave behind.

use crate::{
    judge::cause::{Blow, Cause, Route},
    model::{Answer, Content, ProcessId, TICK, Time},
};

#[derive(Clone, Copy)]
pub(crate) struct Delivery {
    pub(crate) at: Time,
    pub(crate) process: ProcessId,
    pub(crate) count: u32,
    pub(crate) requested: Time,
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
    pub(crate) answer: Option<Answer>,
}

impl Attempt<'_> {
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

    pub(crate) fn may_be_retried(&self) -> bool {
        self.is(Answer::Retryable) || self.is(Answer::Abandoned)
    }
}

/// One write to the dead-letter destination.
#[derive(Clone, Copy)]
pub(crate) struct Letter<'h> {
    pub(crate) process: ProcessId,
    pub(crate) content: &'h Content,
    pub(crate) sent: Time,
    /// It asked for no more than one node to have it.
    pub(crate) unreplicated: bool,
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
