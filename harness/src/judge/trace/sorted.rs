//! What a history shows of one group, sorted by message, process and fault.

use std::{collections::BTreeMap, ops::Range, time::Duration};

use foldhash::HashMap;

use super::{
    injected::Injected, membership::Membership, message::Message, process::Process, settlement::Settlement,
    timers::Timers, work::Attempt,
};
use crate::{
    judge::cause::{Blow, BlowKind},
    model::{
        Answer, Content, Downstream, GroupState, MessageId, Policy, Position, ProcessId, Record, Setup, Span, Time,
        Timer,
    },
};

/// A supervised instance that has exited this often with no fault in force is given up.
const CRASH_LOOP: usize = 8;

pub(crate) struct Trace<'h> {
    pub(crate) setup: &'h Setup,
    pub(crate) records: &'h [Record],
    /// With the timers that the wire shows.
    pub(crate) policy: Policy,
    pub(crate) timers: Timers,
    /// How many attempts a message has.
    pub(crate) limit: usize,
    pub(crate) end: Time,
    /// The scenario reached its end, so what has not happened never will.
    pub(crate) complete: bool,
    /// Up to here the position of every message is known.
    pub(crate) placed_until: Time,
    /// In the order of their positions. Those that the broker never confirmed are left out.
    pub(crate) messages: Vec<Message<'h>>,
    /// Those of the messages, since a search among the messages themselves misses the cache at each step.
    pub(super) positions: Vec<Position>,
    /// Attempts that match no message.
    pub(crate) strays: Vec<Attempt<'h>>,
    /// The destination's contents that match no message; `None` until it was read back.
    pub(crate) stray_letters: Option<Vec<&'h Content>>,
    /// How many rows or records each message has in each downstream that was read back.
    pub(crate) effects: BTreeMap<Downstream, (Time, HashMap<MessageId, usize>)>,
    pub(crate) processes: BTreeMap<ProcessId, Process<'h>>,
    pub(crate) memberships: Vec<Membership>,
    pub(crate) settlements: Vec<Settlement>,
    pub(crate) observations: Vec<(Time, &'h GroupState)>,
    pub(crate) faults: Vec<Injected<'h>>,
    /// What Ackid and the broker did to single processes, in order of time.
    pub(crate) blows: Vec<Blow<'h>>,
    pub(crate) holds: Vec<Hold>,
    pub(crate) stalls: Vec<Span>,
    /// When Ackid changed what the source holds.
    pub(crate) source_changes: Vec<Time>,
    /// When the runner first stopped waiting for the subject, or `NEVER`.
    pub(crate) gave_up: Time,
}

/// A request whose answer Ackid kept back.
#[derive(Clone, Copy)]
pub(crate) struct Hold {
    pub(crate) process: ProcessId,
    pub(crate) span: Span,
    /// Its message has had more attempts than anything explains. It stops no deadline and excuses no rebalance.
    pub(crate) is_circling: bool,
    /// It holds a batch.
    pub(crate) is_shared: bool,
}

impl<'h> Trace<'h> {
    /// Every process has exited, and none will be started again.
    pub(crate) fn has_ended(&self) -> bool {
        self.processes.values().all(|process| process.exited.is_some()) && !self.setup.supervised
    }

    pub(crate) fn is_loose(&self) -> bool {
        self.policy.is_loose(self.setup.broker)
    }

    /// The subject retries by forwarding, so a failed call asks for no further delivery.
    pub(crate) fn has_retry_topics(&self) -> bool {
        !self.setup.inputs.retry.is_empty()
    }

    /// When as many calls had failed as a message has attempts.
    pub(crate) fn last_failure(&self, message: &Message) -> Option<Time> {
        let mut failures = message.attempts.iter().filter(|attempt| self.is_failed_attempt(attempt)).zip(1..);
        // The subject cannot tell these from the message's own failures.
        let collateral = |by: Time| message.collateral.partition_point(|attempt| attempt.started < by);
        failures
            .find(|(attempt, count)| count + collateral(attempt.started) >= self.limit)
            .map(|(attempt, _)| attempt.ended)
    }

    pub(crate) fn partitions(&self) -> impl Iterator<Item = &[Message<'h>]> {
        self.messages.chunk_by(|left, right| left.position.partition == right.position.partition)
    }

    pub(crate) fn attempts(&self) -> impl Iterator<Item = (&Message<'h>, &Attempt<'h>)> {
        self.messages.iter().flat_map(|message| message.attempts.iter().map(move |attempt| (message, attempt)))
    }

    pub(crate) fn instance(&self, process: ProcessId) -> &'h str {
        self.processes.get(&process).map_or("?", |process| process.instance)
    }

    /// How long the harness itself was held up between these times.
    pub(crate) fn stall(&self, from: Time, to: Time) -> Duration {
        let later = &self.stalls[self.stalls.partition_point(|stall| stall.to <= from)..];
        let within = later.iter().take_while(|stall| stall.from < to);
        within.map(|stall| stall.to.min(to).saturating_sub(stall.from.max(from))).sum()
    }

    /// A call that was kept waiting in this time for about as long as the subject's own limit allows, or longer.
    /// If only stalls took it that far, they are to blame.
    pub(crate) fn overlong_hold(&self, process: ProcessId, within: Span, limit: Duration) -> Option<(&Hold, Blow<'h>)> {
        let holds = self.holds.iter();
        holds.filter(|hold| hold.process == process && hold.span.overlaps(within.from, within.to)).find_map(|hold| {
            let (from, to) = (hold.span.from, hold.span.to.min(self.end));
            let (length, overlong) = (to.saturating_sub(from), limit * 7 / 8);
            let kind = if length >= overlong { BlowKind::HeldCall } else { BlowKind::Stall };
            let blow = Blow { at: from, process: Some(process), kind };
            (length + self.stall(from.min(within.from), to) >= overlong).then_some((hold, blow))
        })
    }

    pub(crate) fn hold_of(&self, process: ProcessId, from: Time, to: Time) -> Option<&Hold> {
        self.holds.iter().find(|hold| hold.process == process && hold.span.overlaps(from, to))
    }

    /// The time by which the process had no attempt held any more, from `from` on.
    pub(crate) fn released(&self, process: ProcessId, from: Time) -> Time {
        self.holds.iter().filter(|hold| hold.process == process).map(|hold| hold.span.to).fold(from, Time::max)
    }

    pub(crate) fn blows_within(&self, span: Span) -> &[Blow<'h>] {
        let later = &self.blows[self.blows.partition_point(|blow| blow.at < span.from)..];
        &later[..later.partition_point(|blow| blow.at <= span.to)]
    }

    /// Whether a lasting fault or a signal stood between this process and the broker.
    pub(crate) fn is_hindered(&self, id: ProcessId, at: Time) -> bool {
        self.faults.iter().any(|fault| fault.is_blanket() && fault.span.contains(at) && fault.is_aimed_at(id))
            || self.processes.get(&id).is_some_and(|process| process.stopped_by(at).is_some())
    }

    /// What made a request fail at this time: the latest fault if it was `tampered` with, and otherwise the broker.
    pub(crate) fn blow_on_request(&self, process: ProcessId, at: Time, tampered: bool) -> Blow<'h> {
        let fault = self.faults.iter().rfind(|fault| tampered && fault.span.from <= at && fault.is_aimed_at(process));
        fault.map_or(Blow { at, process: Some(process), kind: BlowKind::Refusal }, Injected::blow)
    }

    /// A latency that delays the subject's work, and runs into none of its timers.
    pub(crate) fn is_mild(&self, fault: &Injected) -> bool {
        let heartbeat = self.timers.get(Timer::Heartbeat);
        fault.is_mild_under(&self.policy) && (heartbeat.is_zero() || fault.fits_into(heartbeat))
    }

    pub(crate) fn is_faulted(&self, from: Time, to: Time) -> bool {
        self.faults.iter().any(|fault| fault.span.overlaps(from, to))
    }

    /// Whether it quit, and is to be started again: over an owed message or an operator's work, or by a supervisor with patience left.
    pub(crate) fn earns_restart(&self, process: &Process) -> bool {
        let Some(quit) = process.quit() else { return false };
        let runs = self.processes.values().filter(|run| run.instance == process.instance);
        let unprovoked = runs.filter(|run| {
            run.quit().is_some_and(|at| at <= quit && !self.owes_at(at) && !self.is_faulted(run.started, at))
        });
        self.owes_at(quit)
            || self.was_uprooted(process, quit)
            || self.setup.supervised && unprovoked.count() < CRASH_LOOP
    }

    pub(crate) fn owes_at(&self, time: Time) -> bool {
        self.messages.iter().any(|message| message.owed().is_some_and(|owed| owed.contains(time)))
    }

    /// The messages from `first` to the offset `last` of the same partition.
    pub(crate) fn indices(&self, first: Position, last: i64) -> Range<usize> {
        let last = Position { offset: last, ..first };
        let start = self.positions.partition_point(|position| *position < first);
        start..self.positions.partition_point(|position| *position <= last).max(start)
    }

    /// Giving up on a held call uses an attempt; being stopped in the middle of one does not.
    pub(crate) fn is_failed_attempt(&self, attempt: &Attempt) -> bool {
        let stopped = || {
            let process = self.processes.get(&attempt.process);
            process.and_then(|process| process.dismissed()).is_some_and(|dismissed| dismissed < attempt.ended)
        };
        attempt.is(Answer::Retryable) || (attempt.is(Answer::Abandoned) && !stopped())
    }
}
