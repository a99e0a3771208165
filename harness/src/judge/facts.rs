//! What a history means for one group, in the contract's words.
//!
//! The clauses judge these facts, and the runner waits on them, so the two cannot disagree about what "resolved" means
//! or when a deadline has passed.

use std::ops::Deref;

use super::{
    semantics::Rules,
    trace::{Membership, Message, Process, Trace},
};
use crate::model::{NEVER, Span, Time};

pub(crate) struct Facts<'h> {
    pub(super) trace: Trace<'h>,
    pub(crate) rules: Box<dyn Rules<'h> + 'h>,
    /// When a message was first resolved, in order.
    pub(super) advances: Vec<Time>,
    /// When Ackid did something to the subject, or stopped doing it, in order.
    pub(super) stimuli: Vec<Time>,
    /// The times in which nothing hindered the subject.
    pub(super) calm: Vec<Span>,
    pub(super) lapses: Vec<Lapse>,
}

/// A deadline that passed in calm, and the time from which it ran.
#[derive(Clone, Copy)]
pub(crate) struct Lapse {
    pub(crate) from: Time,
    pub(crate) deadline: Time,
}

impl<'h> Deref for Facts<'h> {
    type Target = Trace<'h>;

    fn deref(&self) -> &Trace<'h> {
        &self.trace
    }
}

impl Facts<'_> {
    /// As in `"charge" (payments[0] offset 4)`.
    pub(crate) fn label(&self, message: &Message) -> String {
        let number = message.publication.number.map(|number| format!(" {number}")).unwrap_or_default();
        let oddity = message.publication.oddity.as_ref().map(|oddity| format!(", {oddity}")).unwrap_or_default();
        format!("{:?}{number} ({}{oddity})", message.publication.name, self.rules.place(self, message.position))
    }

    /// The group's present membership, if it is stable and balanced.
    pub(crate) fn balanced(&self) -> Option<&Membership> {
        self.memberships.last().filter(|last| last.span.to == NEVER && last.is_balanced())
    }

    /// The processes that Ackid started and has not told to end, those that quit included.
    pub(crate) fn on_duty(&self, at: Time) -> impl Iterator<Item = &Process<'_>> {
        self.processes.values().filter(move |process| {
            let relieved = process.dismissed().into_iter().chain(process.rejected()).any(|relieved| relieved <= at);
            let replaced = self.processes.values().any(|later| {
                later.instance == process.instance && process.started < later.started && later.started <= at
            });
            process.ready.is_some_and(|ready| ready <= at) && !relieved && !replaced
        })
    }

    /// Every instance on duty has quit, and none will be started again.
    pub(crate) fn is_deserted(&self, at: Time) -> bool {
        let quit = |process: &Process| process.quit().is_some_and(|quit| quit <= at) && !self.earns_restart(process);
        self.on_duty(at).next().is_some() && self.on_duty(at).all(quit)
    }

    /// Whether it is on duty and asks for no work all through this time, with no owed message to explain that.
    pub(crate) fn is_absent(&self, process: &Process, span: Span) -> bool {
        let is_running = process.exited.is_none_or(|exited| exited > span.to);
        is_running
            && self.on_duty(span.to).any(|on_duty| on_duty.started == process.started)
            && !self.rules.is_at_work(self, process, span)
            && !self.owes_at(span.to)
    }
}
