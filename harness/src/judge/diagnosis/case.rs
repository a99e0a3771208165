//! A cause, the breach that it is tried on, and the questions that many patterns ask.

use std::time::Duration;

use crate::{
    judge::{
        facts::Facts,
        trace::{Attempt, Injected, Message, Process, Settlement},
    },
    model::{Clause, Event, NEVER, Position, ProcessId, Setting, Time, Wire},
};

pub(crate) struct Cause {
    pub(crate) id: &'static str,
    /// The breaches that it can explain.
    pub(crate) clauses: &'static [Clause],
    pub(crate) title: &'static str,
    pub(super) remedy: &'static str,
    pub(super) setting: Option<Setting>,
    /// What in the history shows the cause, if anything does.
    pub(super) pattern: fn(&Case) -> Option<String>,
}

/// `"id" on CLAUSES by pattern, Setting: "title", "remedy";` makes one entry. The setting may be left out.
macro_rules! causes {
    ($($id:literal on $clauses:tt by $pattern:path $(, $setting:ident)?: $title:literal, $remedy:literal;)*) => {
        pub(super) const CAUSES: &[super::case::Cause] = &[$(super::case::Cause {
            id: $id,
            clauses: causes!(@clauses $clauses),
            title: $title,
            remedy: $remedy,
            setting: causes!(@setting $($setting)?),
            pattern: $pattern,
        }),*];
    };
    (@clauses [$($clause:ident),*]) => { &[$(crate::model::Clause::$clause),*] };
    (@clauses $named:ident) => { super::case::$named };
    (@setting) => { None };
    (@setting $setting:ident) => { Some(crate::model::Setting::$setting) };
}
pub(super) use causes;

/// What can be broken when a message is let go too soon.
pub(super) const LETTING_GO: &[Clause] = {
    use Clause::*;
    &[NotEarly, StoredFirst, NoLoss, Progress, Attempts, Routed, AfterExhaustion]
};
/// What can be broken when the work stops.
pub(super) const STOPPING: &[Clause] = {
    use Clause::*;
    &[NoLoss, Progress, Eventually, Recovers, Routed, Attempts]
};
/// What can be broken when a message gets no call, whether or not the work goes on.
pub(super) const PASSING_OVER: &[Clause] = {
    use Clause::*;
    &[NotEarly, StoredFirst, NoLoss, Progress, Eventually, Recovers, Routed, Attempts]
};

#[derive(Clone, Copy)]
pub(crate) struct Case<'a, 'h> {
    pub(super) facts: &'a Facts<'h>,
    pub(super) clause: Clause,
    /// The event that broke the clause, or the deadline that passed.
    pub(super) at: Time,
    pub(super) message: Option<&'a Message<'h>>,
}

impl<'a, 'h> Case<'a, 'h> {
    pub(super) fn is_log(&self) -> bool {
        self.facts.rules.settles_prefix()
    }

    /// What this broker calls a settlement.
    pub(super) fn word(&self) -> &'static str {
        if self.is_log() { "commit" } else { "ack" }
    }

    pub(super) fn wires(&self) -> impl Iterator<Item = (Time, ProcessId, &'h Wire)> + use<'h> {
        self.facts.records.iter().filter_map(|record| match &record.event {
            Event::Wire { process, wire, .. } => Some((record.at, *process, wire)),
            _ => None,
        })
    }

    pub(super) fn process(&self, id: ProcessId) -> Option<&'a Process<'h>> {
        self.facts.processes.get(&id)
    }

    /// The message's call that began at the breach.
    pub(super) fn call(&self) -> Option<&'a Attempt<'h>> {
        self.message?.attempts.iter().find(|attempt| attempt.started == self.at)
    }

    /// Those on this position's partition.
    pub(super) fn commits_of(&self, position: Position) -> impl DoubleEndedIterator<Item = &'a Settlement> + use<'a> {
        self.facts.settlements.iter().filter(move |own| own.position.partition == position.partition)
    }

    /// Some fault has hit before the breach.
    pub(super) fn follows_a_fault(&self) -> bool {
        self.last_fault(|_| true).is_some()
    }

    /// The messages of this one's partition, in order.
    pub(super) fn neighbours(&self, message: &Message) -> &'a [Message<'h>] {
        let mut partitions = self.facts.partitions();
        partitions.find(|log| log[0].position.partition == message.position.partition).unwrap_or_default()
    }

    /// The message that holds this one up: on a log, the first of its partition that had work left.
    pub(super) fn first_due(&self) -> Option<&'a Message<'h>> {
        let message = self.message?;
        let mut earlier = self.neighbours(message).iter().filter(|_| self.is_log());
        earlier.find(|own| own.is_due_at(self.at)).or(Some(message)).filter(|own| own.is_due_at(self.at))
    }

    /// The same, for one that was not settled.
    pub(super) fn first_unsettled(&self) -> Option<&'a Message<'h>> {
        let is_open = |own: &&Message| own.gone.is_none() && own.settled.is_none_or(|at| at > self.at);
        let mut earlier = self.neighbours(self.message?).iter().filter(|_| self.is_log());
        earlier.find(is_open).or(self.message).filter(is_open)
    }

    /// The message, with the settlement that let it go before its work was done.
    pub(super) fn settled_early(&self) -> Option<(&'a Message<'h>, &'a Settlement)> {
        let message = self.message?;
        let mut times = message.last_settlements().map(|(sent, _)| sent);
        let sent = times.find(|&sent| message.may_be_settled().is_none_or(|done| done > sent))?;
        Some((message, self.settlement_of(message, sent)?))
    }

    pub(super) fn settlement_of(&self, message: &Message, sent: Time) -> Option<&'a Settlement> {
        self.facts.settlements.iter().find(|own| own.sent == sent && message.positions().any(|at| own.covers(at)))
    }

    /// When the process first called for a message that it got after this one.
    pub(super) fn moved_on(&self, message: &Message, process: ProcessId) -> Option<Time> {
        let later = self.neighbours(message).iter().filter(|own| own.position > message.position);
        let is_apart =
            |attempt: &&Attempt| attempt.batch.is_none() || tries(message).all(|own| own.batch != attempt.batch);
        let tries = later.flat_map(tries).filter(is_apart).filter(|attempt| attempt.process == process);
        let delivered = message.deliveries.iter().rfind(|delivery| delivery.process == process)?.at;
        tries.map(|attempt| attempt.started).filter(|&started| started > delivered).min()
    }

    /// The process left its group or was assigned anew within this time.
    pub(super) fn rebalanced(&self, id: ProcessId, from: Time, to: Time) -> bool {
        self.process(id).is_some_and(|process| {
            process.joins.iter().any(|join| join.overlaps(from, to))
                || process.assignments.iter().any(|(at, _)| (from..to).contains(at))
        })
    }

    /// The latest of these faults to have hit before the breach, and when it first did.
    pub(super) fn last_fault(&self, is_wanted: impl Fn(&Injected) -> bool) -> Option<(&'a Injected<'h>, Time)> {
        let faults = self.facts.faults.iter().filter(|fault| is_wanted(fault));
        faults.filter_map(|fault| Some((fault, *fault.fired.first().filter(|&&at| at < self.at)?))).next_back()
    }

    /// The process has not exited by the time of the breach.
    pub(super) fn is_running(&self, process: &Process) -> bool {
        process.started < self.at && process.exited.unwrap_or(NEVER) > self.at
    }
}

/// Its own attempts, and those that failed over something else.
pub(super) fn tries<'m, 'h>(message: &'m Message<'h>) -> impl Iterator<Item = &'m Attempt<'h>> {
    message.attempts.iter().chain(&message.collateral)
}

pub(super) fn last_try<'m, 'h>(message: &'m Message<'h>, before: Time) -> Option<&'m Attempt<'h>> {
    tries(message).filter(|attempt| attempt.started < before).max_by_key(|attempt| attempt.started)
}

/// A moment or a length, as in `0.653 s`.
pub(super) fn s(time: Duration) -> String {
    crate::judge::clauses::seconds(time)
}
