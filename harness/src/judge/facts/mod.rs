//! What a history shows about one group, in the contract's words.
//!
//! The clauses judge these facts, and the runner waits on them, so the two cannot disagree about
//! what "resolved" means or when a deadline has passed.

mod collect;
mod deadline;
mod disturbance;
mod fate;
mod membership;
mod message;
mod timers;

use std::{collections::BTreeMap, time::Duration};

pub(crate) use message::{Call, Delivery, Letter, Message};
use timers::Timers;

use crate::{
    Broker,
    fault::{BrokerFault, ConnectionFault, Fault},
    history::{Content, Event, FaultId, GroupProtocol, GroupState, Position, ProcessId, Record, Setup, Signal},
    policy::Policy,
};

/// Since the history began.
pub(crate) type Time = Duration;

/// Later than any event, yet safe to add to.
pub(crate) const NEVER: Time = Duration::from_secs(1 << 50);

/// A supervised instance that has exited this often with no fault in force is given up.
const CRASH_LOOP: usize = 8;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub(crate) from: Time,
    pub(crate) to: Time,
}

impl Span {
    pub(crate) fn contains(self, time: Time) -> bool {
        self.from <= time && time < self.to
    }

    pub(crate) fn overlaps(self, from: Time, to: Time) -> bool {
        self.from <= to && from < self.to
    }
}

pub(crate) struct Facts<'h> {
    pub(crate) setup: &'h Setup,
    pub(crate) records: &'h [Record],
    pub(crate) broker: Broker,
    /// With the timers that the wire shows.
    pub(crate) policy: Policy,
    pub(crate) timers: Timers,
    pub(crate) attempts: usize,
    pub(crate) end: Time,
    /// The scenario reached its end, so what has not happened never will.
    pub(crate) complete: bool,
    /// In the order of their positions. Those that the broker never confirmed are left out.
    pub(crate) messages: Vec<Message<'h>>,
    /// Calls that match no message.
    pub(crate) strays: Vec<Call<'h>>,
    pub(crate) processes: BTreeMap<ProcessId, Process<'h>>,
    pub(crate) settlements: Vec<Settlement>,
    pub(crate) faults: Vec<Injected<'h>>,
    pub(crate) holds: Vec<(ProcessId, Span)>,
    pub(crate) memberships: Vec<Membership>,
    /// The destination's contents that match no message; `None` until it was read back.
    pub(crate) stray_letters: Option<Vec<&'h Content>>,
    /// When the runner first stopped waiting for the subject, or `NEVER`.
    gave_up: Time,
    lapses: Vec<Lapse>,
    calm: Vec<Span>,
    stalls: Vec<Span>,
    stimuli: Vec<Time>,
    upsets: Vec<Upset<'h>>,
    pub(crate) observations: Vec<(Time, &'h GroupState)>,
}

#[derive(Default)]
pub(crate) struct Process<'h> {
    pub(crate) instance: &'h str,
    pub(crate) started: Time,
    /// When it first asked the broker for work.
    pub(crate) ready: Option<Time>,
    pub(crate) signals: Vec<(Time, Signal)>,
    pub(crate) exited: Option<Time>,
    pub(crate) rejections: Vec<Rejection>,
    pub(crate) logins: Vec<Time>,
    /// With the node that each went to.
    pub(crate) connects: Vec<(Time, i32)>,
    pub(crate) fetches: Vec<(Time, Position)>,
    /// Kafka: from each request to join or leave the group until the next assignment.
    pub(crate) joins: Vec<Span>,
    pub(crate) assignments: Vec<(Time, &'h [i32])>,
    pub(crate) protocol: Option<GroupProtocol>,
    /// Each call's start and end, in the order of their starts.
    pub(crate) calls: Vec<Span>,
}

pub(crate) struct Rejection {
    at: Time,
    /// It ended a connection that had been let in, and answered no login.
    is_eviction: bool,
}

impl Process<'_> {
    pub(crate) fn rejected(&self) -> Option<Time> {
        self.rejections.first().map(|rejection| rejection.at)
    }

    pub(crate) fn signalled(&self, wanted: Signal) -> Option<Time> {
        self.signals.iter().find(|(_, signal)| *signal == wanted).map(|(at, _)| *at)
    }

    /// When Ackid first told it to end, unless it had ended by then.
    pub(crate) fn dismissed(&self) -> Option<Time> {
        let told = [Signal::Kill, Signal::Terminate].into_iter().filter_map(|signal| self.signalled(signal)).min();
        told.filter(|&told| self.exited.is_none_or(|exited| told < exited))
    }

    /// When it exited without being told to, and without a rejected login.
    pub(crate) fn quit(&self) -> Option<Time> {
        self.exited.filter(|_| self.dismissed().is_none() && self.rejected().is_none())
    }

    pub(crate) fn pauses(&self) -> impl Iterator<Item = Span> {
        let pauses = self.signals.iter().enumerate().filter(|(_, (_, signal))| *signal == Signal::Pause);
        pauses.map(|(index, &(from, _))| Span { from, to: self.signals.get(index + 1).map_or(NEVER, |next| next.0) })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Settlement {
    pub(crate) sent: Time,
    pub(crate) process: ProcessId,
    pub(crate) connection: u64,
    pub(crate) position: Position,
    /// It also settles every earlier offset, as a commit does.
    pub(crate) cumulative: bool,
    pub(crate) confirmed: Option<Time>,
    pub(crate) refused: Option<Time>,
    pub(crate) tampered: bool,
}

impl Settlement {
    fn covers(&self, position: Position) -> bool {
        self.position == position
            || self.cumulative && self.position.partition == position.partition && self.position > position
    }
}

pub(crate) struct Injected<'h> {
    pub(crate) id: FaultId,
    pub(crate) fault: &'h Fault,
    pub(crate) process: Option<ProcessId>,
    pub(crate) span: Span,
    /// Each time it was seen to take effect.
    pub(crate) fired: Vec<Time>,
}

impl Injected<'_> {
    /// It hinders all traffic while it lasts, not just chosen requests.
    fn is_blanket(&self) -> bool {
        !matches!(self.fault, Fault::Request(_) | Fault::Broker(BrokerFault::DenyDeadLetter))
    }

    pub(crate) fn may_delay(&self) -> bool {
        self.fault.is_lasting() && self.leaves_silence() && self.is_blanket()
    }

    /// What is sent meanwhile never arrives, and neither side is told.
    fn loses_bytes(&self) -> bool {
        matches!(self.fault, Fault::Connection(ConnectionFault::HalfOpen))
    }

    fn leaves_silence(&self) -> bool {
        !matches!(
            self.fault,
            Fault::Connection(ConnectionFault::Reset | ConnectionFault::Close | ConnectionFault::Refuse)
                | Fault::Connection(ConnectionFault::ResetOnConnect | ConnectionFault::UntrustedCertificate)
                | Fault::Broker(_)
        )
    }
}

/// A time in which every running instance has synced, and each partition has one owner.
pub(crate) struct Membership {
    pub(crate) span: Span,
    pub(crate) shares: BTreeMap<ProcessId, Vec<i32>>,
}

impl Membership {
    pub(crate) fn owner(&self, partition: i32) -> Option<ProcessId> {
        self.shares.iter().find(|(_, share)| share.contains(&partition)).map(|(process, _)| *process)
    }
}

/// A deadline that passed in calm, and the time from which it ran.
#[derive(Clone, Copy)]
pub(crate) struct Lapse {
    pub(crate) from: Time,
    pub(crate) deadline: Time,
}

/// Something that happened to a process and disturbs the messages it holds.
struct Upset<'h> {
    at: Time,
    process: ProcessId,
    kind: UpsetKind<'h>,
}

enum UpsetKind<'h> {
    /// It was signalled, exited or left its generation.
    Displaced,
    /// It lost a connection, or a fault hit one of its requests.
    Cut,
    Assigned {
        generation: i32,
        partitions: &'h [i32],
    },
}

impl<'h> Facts<'h> {
    /// One set of facts per group; all but a few scenarios have one group.
    pub(crate) fn per_group(setup: &'h Setup, records: &'h [Record]) -> Vec<Self> {
        let mut groups = BTreeMap::new();
        for record in records {
            if let Event::Started { group, attempts, .. } = &record.event {
                groups.entry(group.as_str()).or_insert(*attempts);
            }
        }
        if groups.is_empty() {
            groups.insert(&setup.group, None);
        }
        let build = |(group, attempts): (&str, Option<u16>)| {
            let own = Policy { attempts: attempts.map(|attempts| attempts.max(1).into()), ..Policy::default() };
            let mut facts = collect::collect(setup, records, group, own.over(&setup.policy));
            facts.decide_fates();
            facts.memberships = membership::memberships(&facts);
            facts.find_calm();
            facts
        };
        groups.into_iter().map(build).collect()
    }

    /// Every process has exited, and none will be started again.
    pub(crate) fn has_ended(&self) -> bool {
        self.processes.values().all(|process| process.exited.is_some()) && !self.setup.supervised
    }

    /// The subject's policy is not the one that the scenario was written for, by its file or by the wire.
    pub(crate) fn is_adapted(&self) -> bool {
        let pace = |policy: &Policy| (policy.session_timeout(), policy.ack_wait());
        self.setup.adapted || pace(&self.policy) != pace(&self.setup.policy)
    }

    pub(crate) fn is_kafka(&self) -> bool {
        self.broker == Broker::Kafka
    }

    pub(crate) fn is_loose(&self) -> bool {
        self.policy.is_loose(self.broker)
    }

    /// A used-up message is owed, not resolved.
    pub(crate) fn owes_used_up(&self) -> bool {
        self.is_kafka() && !self.is_loose() && !self.policy.has_destination()
    }

    pub(crate) fn partitions(&self) -> impl Iterator<Item = &[Message<'h>]> {
        self.messages.chunk_by(|left, right| left.position.partition == right.position.partition)
    }

    pub(crate) fn calls(&self) -> impl Iterator<Item = (&Message<'h>, &Call<'h>)> {
        self.messages.iter().flat_map(|message| message.calls.iter().map(move |call| (message, call)))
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

    pub(crate) fn is_held(&self, process: ProcessId, from: Time, to: Time) -> bool {
        self.holds.iter().any(|(holder, hold)| *holder == process && hold.overlaps(from, to))
    }

    /// The time by which the process had no call held any more, from `from` on.
    pub(crate) fn released(&self, process: ProcessId, from: Time) -> Time {
        let holds = self.holds.iter().filter(|(holder, _)| *holder == process);
        holds.map(|(_, hold)| hold.to).fold(from, Time::max)
    }

    pub(crate) fn is_faulted(&self, from: Time, to: Time) -> bool {
        self.faults.iter().any(|fault| fault.span.overlaps(from, to))
    }

    /// Whether it quit, and is to be started again: over an owed message, or by a supervisor with patience left.
    pub(crate) fn earns_restart(&self, process: &Process) -> bool {
        let Some(quit) = process.quit() else { return false };
        let runs = self.processes.values().filter(|run| run.instance == process.instance);
        let unprovoked = runs.filter(|run| {
            run.quit().is_some_and(|at| at <= quit && !self.owes_at(at) && !self.is_faulted(run.started, at))
        });
        self.owes_at(quit) || self.setup.supervised && unprovoked.count() < CRASH_LOOP
    }

    pub(crate) fn owes_at(&self, time: Time) -> bool {
        self.messages.iter().any(|message| message.owed().is_some_and(|owed| owed.contains(time)))
    }
}
