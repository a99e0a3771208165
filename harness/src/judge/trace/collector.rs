//! Sorts a history's events by the message, process or fault that they are about.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashMapExt, HashSet};

use super::{
    injected::Injected,
    membership::memberships,
    message::Message,
    process::{Process, Rejection},
    settlement::Settlement,
    sorted::{Hold, Trace},
    timers::{Durable, Timers},
    work::{Attempt, Delivery, Effect, Letter},
};
use crate::{
    judge::cause::{Blow, BlowKind},
    model::{
        AckPolicy, Answer, BrokerFault, Closer, ConnectionFault, Content, Digest, Event, Fault, MessageId, NEVER,
        Policy, Position, ProcessId, Record, SettlementKind, Setup, Signal, Span, Time, Wire,
    },
};

/// A scenario may hold this many calls of a message, whatever its policy.
const SHORTEST_ROUND: usize = 3;

struct Collector<'h> {
    trace: Trace<'h>,
    by_id: HashMap<MessageId, usize>,
    by_body: HashMap<Digest, usize>,
    open_calls: HashMap<u64, OpenCall>,
    requests: HashMap<u64, Request>,
    logged_in: HashSet<u64>,
    /// The processes that have had an attempt fail.
    failed: HashSet<ProcessId>,
    acks: AckPolicy,
}

struct OpenCall {
    process: ProcessId,
    in_process: usize,
    in_message: Option<(usize, usize)>,
    hold: Option<usize>,
}

#[derive(Clone, Copy)]
enum Request {
    Settlement(usize),
    Letter { message: usize, letter: usize },
}

pub(crate) fn collect<'h>(setup: &'h Setup, records: &'h [Record], group: &str, policy: Policy) -> Trace<'h> {
    let (messages, placed_until) = placed_messages(records);
    let indexed = || messages.iter().enumerate().map(|(index, message)| (message.publication, index));
    let mut collector = Collector {
        by_id: indexed().map(|(publication, index)| (publication.message, index)).collect(),
        by_body: indexed().map(|(publication, index)| (publication.content.body, index)).collect(),
        open_calls: HashMap::new(),
        requests: HashMap::new(),
        logged_in: HashSet::default(),
        failed: HashSet::default(),
        acks: AckPolicy::Explicit,
        trace: Trace {
            setup,
            records,
            limit: policy.attempts(setup.broker) as usize,
            policy,
            timers: Timers::default(),
            end: records.last().map_or(Time::ZERO, |last| last.at),
            complete: matches!(records.last(), Some(Record { event: Event::Ended, .. })),
            placed_until,
            messages,
            strays: Vec::new(),
            processes: BTreeMap::new(),
            memberships: Vec::new(),
            settlements: Vec::new(),
            faults: Vec::new(),
            holds: Vec::new(),
            stray_letters: None,
            gave_up: NEVER,
            stalls: Vec::new(),
            source_changes: Vec::new(),
            blows: Vec::new(),
            observations: Vec::new(),
        },
    };
    for record in records {
        collector.event(record.at, &record.event, group);
    }
    let mut trace = collector.trace;
    trace.memberships = memberships(setup, records, &trace.processes);
    trace.policy = trace.timers.as_policy().over(&trace.policy);
    trace
}

/// A subject can act on a message before its publisher learns the offset, so positions are read first.
fn placed_messages(records: &[Record]) -> (Vec<Message<'_>>, Time) {
    let mut published = HashMap::new();
    let mut placed = Vec::new();
    for record in records {
        match &record.event {
            Event::Published(publication) => _ = published.insert(publication.message, (&**publication, record.at)),
            Event::Placed { message, position } => placed.extend(published.remove(message).map(|own| (*position, own))),
            _ => {}
        }
    }
    placed.sort_by_key(|(position, _)| *position);
    let messages = placed.into_iter().map(|(position, (publication, at))| Message::new(publication, at, position));
    (messages.collect(), published.into_values().map(|(_, at)| at).min().unwrap_or(NEVER))
}

impl<'h> Collector<'h> {
    fn event(&mut self, at: Time, event: &'h Event, own_group: &str) {
        let trace = &mut self.trace;
        match event {
            Event::Published(_) | Event::Placed { .. } | Event::Grown { .. } => trace.source_changes.push(at),
            Event::GaveUp { .. } => trace.gave_up = trace.gave_up.min(at),
            Event::Truncated => {
                trace.source_changes.push(at);
                for message in trace.messages.iter_mut().filter(|message| message.published < at) {
                    message.gone.get_or_insert(at);
                }
            }
            Event::Started { process, instance, group, .. } if group == own_group => {
                trace.processes.insert(*process, Process { instance, started: at, ..Process::default() });
            }
            Event::Signalled { process: id, signal } => {
                let Some(process) = trace.processes.get_mut(id) else { return };
                process.signals.push((at, *signal));
                if *signal != Signal::Resume {
                    trace.blows.push(Blow { at, process: Some(*id), kind: BlowKind::Signal(*signal) });
                }
            }
            Event::Exited { process: id, .. } => {
                let Some(process) = trace.processes.get_mut(id) else { return };
                process.exited = Some(at);
                let started = process.started;
                if process.dismissed().is_none() && (self.failed.contains(id) || trace.is_faulted(started, at)) {
                    trace.blows.push(Blow { at, process: Some(*id), kind: BlowKind::Exit });
                }
            }
            Event::CallStarted { call: attempt, process, content, held } => {
                self.call_started(at, *attempt, *process, content, *held)
            }
            Event::CallEnded { call: attempt, answer } => {
                let Some(open) = self.open_calls.remove(attempt) else { return };
                if let Some(span) =
                    trace.processes.get_mut(&open.process).and_then(|p| p.attempts.get_mut(open.in_process))
                {
                    span.to = at;
                }
                if let Some(hold) = open.hold {
                    trace.holds[hold].span.to = at;
                }
                self.failed.extend((*answer != Answer::Ok).then_some(open.process));
                if let Some((message, index)) = open.in_message {
                    let attempt = &mut trace.messages[message].attempts[index];
                    (attempt.ended, attempt.answer) = (at, Some(*answer));
                }
            }
            Event::Stalled { length } => {
                let from = at.saturating_sub(*length).max(trace.stalls.last().map_or(Time::ZERO, |last| last.to));
                trace.stalls.push(Span { from, to: at });
            }
            Event::FaultBegan { id, fault, process } => {
                // Toxiproxy confirms a link fault, a node is seen to exit, and a refusal leaves no trace that the tap could see.
                let unseen =
                    matches!(fault, Fault::Link(_) | Fault::Node(_) | Fault::Connection(ConnectionFault::Refuse));
                let (span, fired) = (Span { from: at, to: NEVER }, unseen.then_some(at).into_iter().collect());
                trace.faults.push(Injected { id: *id, fault, process: *process, span, fired });
            }
            Event::FaultFired { id, process } => {
                let Some(fault) = trace.faults.iter_mut().find(|fault| fault.id == *id) else { return };
                fault.fired.push(at);
                let Some(hit) = trace.processes.get_mut(process) else { return };
                if fault.loses_bytes() {
                    hit.contact.sever(at);
                }
                trace.blows.push(Blow { at, process: Some(*process), kind: BlowKind::Fault(fault.fault) });
            }
            Event::FaultEnded { id } => {
                trace.faults.iter_mut().filter(|fault| fault.id == *id).for_each(|fault| fault.span.to = at);
            }
            Event::Wire { process, connection, wire } => self.wire(at, *process, *connection, wire, own_group),
            Event::Observed { group, state } if group == own_group => trace.observations.push((at, state)),
            Event::ReadBack { letters } => {
                // Each reading is of the whole destination.
                trace.messages.iter_mut().for_each(|message| message.read_back.clear());
                let mut strays = Vec::new();
                for letter in letters {
                    match self.identify(letter) {
                        Some(message) => self.trace.messages[message].read_back.push(letter),
                        None => strays.push(letter),
                    }
                }
                self.trace.stray_letters = Some(strays);
            }
            _ => {}
        }
    }

    fn identify(&self, content: &Content) -> Option<usize> {
        content.id.and_then(|id| self.by_id.get(&id)).or_else(|| self.by_body.get(&content.body)).copied()
    }

    fn call_started(&mut self, at: Time, id: u64, caller: ProcessId, content: &'h Content, held: bool) {
        let message = self.identify(content);
        let is_circling = held && message.is_some_and(|message| self.is_circling(&self.trace.messages[message]));
        let trace = &mut self.trace;
        let Some(process) = trace.processes.get_mut(&caller) else { return };
        let span = Span { from: at, to: NEVER };
        let open = OpenCall {
            process: caller,
            in_process: process.attempts.len(),
            in_message: message.map(|message| (message, trace.messages[message].attempts.len())),
            hold: held.then_some(trace.holds.len()),
        };
        process.attempts.push(span);
        trace.holds.extend(held.then_some(Hold { process: caller, span, is_circling }));
        let attempt = Attempt { process: caller, content, started: at, ended: NEVER, answer: None };
        message.map_or(&mut trace.strays, |message| &mut trace.messages[message].attempts).push(attempt);
        self.open_calls.insert(id, open);
    }

    /// A message has one round of attempts, one more after each fault or signal, and one more once it is used up.
    fn is_circling(&self, message: &Message) -> bool {
        let (trace, Some(first)) = (&self.trace, message.attempts.first()) else { return false };
        let faults = trace.faults.iter().filter(|fault| fault.span.to > first.started).count();
        let signals = trace.processes.values().flat_map(|process| &process.signals);
        let is_used_up = message.attempts.iter().take(trace.limit).all(|attempt| attempt.is(Answer::Retryable));
        let rounds = 1 + faults + signals.filter(|(at, _)| *at > first.started).count() + usize::from(is_used_up);
        message.attempts.len() >= rounds * trace.limit.max(SHORTEST_ROUND)
    }

    fn wire(&mut self, at: Time, id: ProcessId, connection: u64, wire: &'h Wire, own_group: &str) {
        let trace = &mut self.trace;
        let Some(process) = trace.processes.get_mut(&id) else { return };
        if matches!(wire, Wire::Unassigned | Wire::Assigned { .. } | Wire::Fetched { .. } | Wire::Listening)
            || matches!(wire, Wire::Delivered { .. } | Wire::OutOfScope { .. })
        {
            process.ready.get_or_insert(at);
        }
        process.contact.see(at, connection, wire);
        let mut strike = |kind| trace.blows.push(Blow { at, process: Some(id), kind });
        let mut fire = |kinds: &[BrokerFault]| {
            let active = trace.faults.iter_mut().filter(|fault| fault.span.contains(at));
            active
                .filter(|fault| matches!(fault.fault, Fault::Broker(kind) if kinds.contains(kind)))
                .for_each(|fault| fault.fired.push(at));
        };
        match wire {
            Wire::Connected { node } => process.connects.push((at, *node)),
            Wire::Disconnected { by: Closer::Upstream } => {
                fire(&[BrokerFault::KillBroker]);
                strike(BlowKind::Disconnect);
            }
            Wire::LoginStarted => {
                self.logged_in.remove(&connection);
                process.logins.push(at);
            }
            Wire::LoginAccepted => {
                self.logged_in.insert(connection);
            }
            Wire::LoginRejected => {
                process.rejections.push(Rejection { at, is_eviction: self.logged_in.contains(&connection) });
                fire(&[BrokerFault::RevokePassword]);
            }
            Wire::Denied => {
                fire(&[BrokerFault::Deny, BrokerFault::DenyDeadLetter]);
                strike(BlowKind::Denial);
            }
            Wire::Unassigned if process.joins.last().is_none_or(|join| join.to < NEVER) => {
                process.joins.push(Span { from: at, to: NEVER });
            }
            Wire::Assigned { partitions, protocol, .. } => {
                process.joins.last_mut().into_iter().for_each(|join| join.to = join.to.min(at));
                process.assignments.push((at, partitions));
                process.protocol = Some(*protocol);
            }
            Wire::Fetched { from } => process.fetches.push((at, *from)),
            Wire::Consumer { name, acks, ack_wait_ms, max_deliver } => {
                self.acks = *acks;
                if name == own_group {
                    let max_deliver = usize::try_from(*max_deliver).ok().filter(|&limit| limit > 0);
                    trace.timers.durable = Some(Durable { described: at, ack_wait_ms: *ack_wait_ms, max_deliver });
                }
            }
            Wire::Timer { timer, ms } => trace.timers.note(*timer, *ms),
            Wire::Delivered { first, last, count, requested } => {
                let delivery = Delivery { at, process: id, count: *count, requested: *requested };
                self.range(*first, *last).iter_mut().for_each(|message| message.deliveries.push(delivery));
                if self.acks == AckPolicy::None {
                    self.settlement_sent(at, id, connection, *first, SettlementKind::Ack);
                }
            }
            Wire::SettlementSent { request, position, kind } => {
                self.requests.insert(*request, Request::Settlement(trace.settlements.len()));
                self.settlement_sent(at, id, connection, *position, *kind);
            }
            Wire::Nak { offset, .. } => self.sequence(*offset).for_each(|message| message.naks.push(at)),
            Wire::InProgress { offset } => self.sequence(*offset).for_each(|message| message.in_progress.push(at)),
            Wire::DeadLetterSent { request, content, unreplicated } => {
                let Some(message) = self.identify(content) else { return };
                let letters = &mut self.trace.messages[message].letters;
                self.requests.insert(*request, Request::Letter { message, letter: letters.len() });
                let (unreplicated, effect) = (*unreplicated, Effect::Pending);
                letters.push(Letter {
                    process: id,
                    content,
                    sent: at,
                    unreplicated,
                    effect,
                    confirmed: None,
                    faulted: None,
                });
            }
            Wire::Tampered { request } | Wire::Answered { request, .. } | Wire::Passed { request } => {
                self.follow_up(at, *request, wire);
            }
            _ => {}
        }
    }

    /// A commit names the next offset to read; here every settlement names the last one it covers.
    fn settlement_sent(
        &mut self,
        at: Time,
        process: ProcessId,
        connection: u64,
        mut position: Position,
        kind: SettlementKind,
    ) {
        if kind == SettlementKind::Commit {
            position.offset = position.offset.saturating_sub(1);
        }
        let cumulative = kind == SettlementKind::Commit || (kind == SettlementKind::Ack && self.acks == AckPolicy::All);
        let (confirmed, refused, tampered) = (None, None, false);
        let settlement =
            Settlement { sent: at, process, connection, position, cumulative, confirmed, refused, tampered };
        self.trace.settlements.push(settlement);
    }

    fn follow_up(&mut self, at: Time, request: u64, wire: &Wire) {
        match self.requests.get(&request).copied() {
            Some(Request::Settlement(index)) => {
                let settlement = &mut self.trace.settlements[index];
                match wire {
                    Wire::Answered { refusal: None, .. } => settlement.confirmed = Some(at),
                    Wire::Answered { .. } => settlement.refused = Some(at),
                    _ => settlement.tampered = true,
                }
            }
            Some(Request::Letter { message, letter }) => {
                let letter = &mut self.trace.messages[message].letters[letter];
                match wire {
                    Wire::Answered { refusal: None, withheld, .. } => {
                        (letter.effect, letter.confirmed) = (Effect::Committed(at), (!withheld).then_some(at));
                    }
                    Wire::Answered { .. } => {
                        (letter.effect, letter.faulted) = (Effect::Aborted, letter.faulted.or(Some(at)))
                    }
                    Wire::Passed { .. } => letter.confirmed = letter.effect.committed().map(|_| at),
                    _ => letter.faulted = letter.faulted.or(Some(at)),
                }
            }
            None => {}
        }
    }

    fn range(&mut self, first: Position, last: i64) -> &mut [Message<'h>] {
        let range = self.trace.indices(first, last);
        &mut self.trace.messages[range]
    }

    fn sequence(&mut self, offset: i64) -> impl Iterator<Item = &mut Message<'h>> {
        self.range(Position { partition: 0, offset }, offset).iter_mut()
    }
}
