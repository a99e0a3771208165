//! A log: a settlement covers a prefix of a partition, and a group shares the partitions out.

use std::{ops::Range, time::Duration};

use super::{
    rebalance::{Rebalance, rebalances},
    rules::Rules,
};
use crate::{
    judge::{
        cause::{Blow, BlowKind, Cause, Route},
        trace::{Delivery, Message, Process, Settlement, Trace},
    },
    model::{GroupState, NEVER, Position, ProcessId, Span, Time, Timer},
};

/// An answer that Ackid got this long after a settlement was confirmed cannot be older than the settlement.
const STALE_ANSWER: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Log<'h> {
    rebalances: Vec<Rebalance<'h>>,
    /// Each delivery of a message that was owed.
    rewinds: Vec<(Position, Cause<'h>)>,
    /// Each commit that was refused or faulted through no choice of the subject's.
    failed_commits: Vec<(Settlement, Cause<'h>)>,
}

impl<'h> Rules<'h> for Log<'h> {
    fn settles_prefix(&self) -> bool {
        true
    }

    fn retries_in_process(&self) -> bool {
        true
    }

    fn place(&self, trace: &Trace, position: Position) -> String {
        format!("{} offset {}", trace.setup.inputs.partition(position.partition), position.own_offset())
    }

    fn used_up(&self, trace: &Trace, message: &Message) -> Option<Time> {
        trace.last_failure(message)
    }

    fn shown_until(&self, _: &GroupState, next: Position) -> i64 {
        next.offset
    }

    fn is_settlement_shown(&self, _: &Trace, message: &Message, observed: Time) -> bool {
        message.settlement_sent.is_some_and(|(sent, _)| sent < observed)
    }

    fn is_trusted(&self, _: &Trace, _: &Settlement) -> bool {
        false
    }

    fn may_forget(&self, _: &Trace, _: Time) -> bool {
        false
    }

    /// A member looks its offset up when it is assigned. An older commit that Ackid delayed may have lowered that.
    fn knew_of_settlement(&self, trace: &Trace, message: &Message, delivery: &Delivery, settled: Time) -> bool {
        let assignments = trace.processes.get(&delivery.process).into_iter().flat_map(|process| &process.assignments);
        let mut since = assignments.filter(|(at, _)| (settled..delivery.requested).contains(at));
        delivery.copy.is_none()
            && since.any(|(_, partitions)| partitions.contains(&message.position.partition))
            && !later_and_lower(trace, message, settled).any(|commit| was_delayed(trace, commit))
    }

    fn lost_settlement(&self, trace: &Trace, message: &Message) -> bool {
        let has_stops = trace.faults.iter().any(|fault| fault.fault.stops_a_server());
        let Some(settled) = message.shown_settled.filter(|_| has_stops && message.closed.is_none()) else {
            return false;
        };
        let is_past = |next: &Position| next.partition == message.position.partition && *next > message.position;
        let mut later =
            trace.observations.iter().filter(|(at, _)| *at > settled + STALE_ANSWER + trace.stall(settled, *at));
        later.any(|(_, state)| !state.next.iter().any(is_past))
            && later_and_lower(trace, message, settled).all(|commit| commit.refused.is_some())
    }

    fn prepare(&mut self, trace: &Trace<'h>) {
        self.rebalances = rebalances(trace);
        for message in &trace.messages {
            let Some(owed) = message.owed() else { continue };
            let blow = Blow { at: owed.from, process: None, kind: BlowKind::UsedUp };
            let returns = message.deliveries.iter().filter(|delivery| owed.contains(delivery.at));
            self.rewinds.extend(returns.map(|delivery| (message.position, blow.reaching(delivery.at, Route::Rewind))));
        }
        for commit in trace.settlements.iter().filter(|commit| commit.tampered || commit.refused.is_some()) {
            let at = commit.refused.unwrap_or(commit.sent);
            if commit.tampered || !self.is_near_own_rebalance(at) {
                let blow = trace.blow_on_request(commit.process, at, commit.tampered);
                self.failed_commits.push((*commit, blow.reaching(at, Route::FailedEnding)));
            }
        }
    }

    fn causes(&self, trace: &Trace<'h>, message: &Message, open: Span) -> Vec<Cause<'h>> {
        let (position, mut found) = (message.position, Vec::new());
        let later = &self.rebalances[self.rebalances.partition_point(|step| step.at < open.from)..];
        for step in later.iter().take_while(|step| step.at <= open.to) {
            let holds = |delivery: &Delivery| delivery.process == step.process && delivery.at < step.at;
            if step.partitions.is_some_and(|own| own.contains(&position.partition))
                || message.deliveries.iter().any(holds)
            {
                found.extend(step.blow.map(|blow| blow.reaching(step.at, Route::Rebalance)));
            }
        }
        let rewinds = self.rewinds.iter().filter(|(owed, _)| owed.partition == position.partition && *owed < position);
        let failures =
            self.failed_commits.iter().filter(|(commit, _)| message.positions().any(|own| commit.covers(own)));
        let others = rewinds.map(|(_, cause)| *cause).chain(failures.map(|(_, cause)| *cause));
        found.extend(others.filter(|cause| open.from < cause.at && cause.at <= open.to));
        for delivery in &message.deliveries {
            let partition = delivery.copy.unwrap_or(position).partition;
            let blow = self.takeover(trace, delivery.process, partition, delivery.at).and_then(|step| step.blow);
            found.extend(blow.into_iter().flat_map(|blow| delivery.out_of_turn(blow, Route::StaleOwner)));
        }
        found
    }

    fn handover(&self, trace: &Trace) -> Duration {
        // The offsets of a transaction that was left open keep a successor waiting until it times out.
        trace.policy.session_timeout() + trace.timers.get(Timer::Transaction)
    }

    fn hands_over(&self, _: &Trace, within: Range<Time>) -> bool {
        self.rebalances.iter().any(|step| step.partitions.is_none() && step.blow.is_some() && within.contains(&step.at))
    }

    fn delivery_lag(&self, trace: &Trace) -> Duration {
        trace.timers.get(Timer::Fetch)
    }

    fn lease(&self, _: &Trace) -> Duration {
        Duration::ZERO
    }

    /// It is connected, has not left the group, and the group has not gone on without it.
    fn is_at_work(&self, trace: &Trace, process: &Process, span: Span) -> bool {
        let latest = process.assignments.iter().rfind(|(at, _)| *at <= span.to);
        let is_left_out = latest.is_some_and(|&(assigned, own)| {
            let since =
                process.joins.iter().map(|join| join.from).filter(|&at| at <= span.to).fold(assigned, Time::max);
            let mut assignments = trace.processes.values().flat_map(|other| &other.assignments);
            assignments.any(|(at, taken)| since < *at && *at <= span.from && taken.iter().any(|one| own.contains(one)))
        });
        let has_left = process.joins.iter().any(|join| join.from <= span.from && span.to < join.to);
        !is_left_out
            && !has_left
            && process.contact.connected.iter().any(|connected| connected.overlaps(span.from, span.to))
    }
}

impl<'h> Log<'h> {
    /// The assignment that gave away a partition which the process still takes for its own.
    fn takeover(&self, trace: &Trace, id: ProcessId, partition: i32, at: Time) -> Option<&Rebalance<'h>> {
        let latest = trace.processes.get(&id)?.assignments.iter().rfind(|(assigned, _)| *assigned < at);
        let (since, _) = latest.filter(|(_, partitions)| partitions.contains(&partition))?;
        let later = &self.rebalances[self.rebalances.partition_point(|step| step.at <= *since)..];
        let mut before = later.iter().take_while(|step| step.at < at);
        before.find(|step| step.partitions.is_some_and(|taken| taken.contains(&partition)))
    }

    /// The broker refuses commits around any rebalance, so one that the subject chose earns it nothing that way.
    fn is_near_own_rebalance(&self, at: Time) -> bool {
        let (earlier, later) = self.rebalances.split_at(self.rebalances.partition_point(|step| step.at < at));
        earlier.last().into_iter().chain(later.first()).any(|step| step.blow.is_none())
    }
}

/// The commits below the message that may have reached the broker after it was settled.
fn later_and_lower<'t>(trace: &'t Trace, message: &Message, settled: Time) -> impl Iterator<Item = &'t Settlement> {
    let position = message.position;
    trace.settlements.iter().filter(move |commit| {
        commit.position.partition == position.partition
            && commit.position < position
            && commit.confirmed.is_none_or(|confirmed| confirmed > settled)
    })
}

pub(crate) fn was_delayed(trace: &Trace, commit: &Settlement) -> bool {
    let answered = commit.confirmed.or(commit.refused).unwrap_or(NEVER);
    commit.tampered || trace.faults.iter().any(|fault| fault.may_delay() && fault.span.overlaps(commit.sent, answered))
}
