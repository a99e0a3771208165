//! Sorts a history's events by the message, process or fault that they are about.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashMapExt, HashSet};

use super::{
    calls::{Call, Calls, Ending, doubt_lone_failures},
    hindsight::{Hindsight, pair_twins, placed_messages},
    injected::{Injected, fires_unseen},
    membership::memberships,
    message::Message,
    process::{Process, Rejection},
    requests::Request,
    settlement::Settlement,
    sorted::Trace,
    timers::{Durable, Timers},
    transactions::Transactions,
    work::{Attempt, Delivery, Forward, Letter},
    writes::Writes,
};
use crate::{
    judge::cause::{Blow, BlowKind},
    model::{
        AckPolicy, BrokerFault, Closer, Content, Digest, Downstream, Event, Fault, MessageId, NEVER, Policy, Position,
        ProcessId, Record, SettlementKind, Setup, Signal, Span, Time, Wire,
    },
};

struct Collector<'h> {
    trace: Trace<'h>,
    by_id: HashMap<MessageId, usize>,
    by_body: HashMap<Digest, usize>,
    /// The message of each record in a retry topic.
    copies: BTreeMap<Position, usize>,
    hindsight: Hindsight,
    calls: Calls,
    writes: Writes<'h>,
    transactions: Transactions<'h>,
    requests: HashMap<u64, Request>,
    logged_in: HashSet<u64>,

    acks: AckPolicy,
    /// How often the source was made again.
    life: u32,
}

pub(crate) fn collect<'h>(setup: &'h Setup, records: &'h [Record], group: &str, policy: Policy) -> Trace<'h> {
    let (messages, placed_until) = placed_messages(records);
    let indexed = || messages.iter().enumerate().map(|(index, message)| (message.publication, index));
    let mut collector = Collector {
        by_id: indexed().map(|(publication, index)| (publication.message, index)).collect(),
        by_body: indexed()
            .filter(|(publication, _)| publication.twin_of.is_none())
            .map(|(publication, index)| (publication.content.body, index))
            .collect(),
        copies: BTreeMap::new(),
        hindsight: Hindsight::of(setup, records),
        calls: Calls::default(),
        writes: Writes::default(),
        transactions: Transactions::default(),
        requests: HashMap::new(),
        logged_in: HashSet::default(),

        acks: AckPolicy::Explicit,
        life: 0,
        trace: Trace {
            setup,
            records,
            limit: policy.attempts(setup.broker) as usize,
            policy,
            timers: Timers::default(),
            end: records.last().map_or(Time::ZERO, |last| last.at),
            complete: matches!(records.last(), Some(Record { event: Event::Ended, .. })),
            placed_until,
            positions: messages.iter().map(|message| message.position).collect(),
            messages,
            strays: Vec::new(),
            processes: BTreeMap::new(),
            memberships: Vec::new(),
            settlements: Vec::new(),
            faults: Vec::new(),
            holds: Vec::new(),
            stray_letters: None,
            effects: BTreeMap::new(),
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
    let Collector { mut trace, by_id, requests, writes, mut transactions, hindsight, .. } = collector;
    let settlements = requests.iter().filter_map(|(&id, request)| Some((id, request.settlement()?)));
    transactions.settle(&mut trace, settlements);
    writes.enter(&mut trace, &transactions, |id| by_id.get(&id).copied());
    pair_twins(&mut trace, |id| by_id.get(&id).copied());
    if setup.claims.main() == Downstream::Postgres && (setup.batches || !hindsight.batches.is_empty()) {
        doubt_lone_failures(&mut trace);
    }
    trace.memberships = memberships(setup, records, &trace.processes);
    trace.policy = trace.timers.as_policy().over(&trace.policy);
    trace
}

impl<'h> Collector<'h> {
    fn event(&mut self, at: Time, event: &'h Event, own_group: &str) {
        let trace = &mut self.trace;
        match event {
            Event::Published(_) | Event::Placed { .. } | Event::Grown { .. } => trace.source_changes.push(at),
            Event::GaveUp { .. } => trace.gave_up = trace.gave_up.min(at),
            Event::Truncated => trace.delete_all(at),
            Event::Compacted => trace.compact(at),
            Event::Recreated => self.life += 1,
            Event::Misdirected { process } => {
                trace.processes.get_mut(process).into_iter().for_each(|own| own.is_misdirected = true)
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
                if process.dismissed().is_none() && (self.calls.failed.contains(id) || trace.is_faulted(started, at)) {
                    trace.blows.push(Blow { at, process: Some(*id), kind: BlowKind::Exit });
                }
            }
            Event::CallStarted { call: id, process, content, held, batch } => {
                let call = Call {
                    id: *id,
                    message: self.identify(content),
                    is_held: *held,
                    is_collateral: self.hindsight.collateral_calls.contains(id),
                };
                if let Some(message) =
                    call.message.map(|index| &mut self.trace.messages[index]).filter(|own| own.closed.is_some())
                {
                    return message.replays.push(at);
                }
                let batch = batch.or(self.hindsight.batches.get(id).copied());
                let attempt = Attempt { batch, ..Attempt::pending(*process, content, at) };
                self.calls.start(&mut self.trace, call, attempt);
            }
            Event::CallEnded { call, answer, status, error, since_us } => {
                let ended = since_us.map_or(at, Time::from_micros).min(at);
                self.calls.end(
                    trace,
                    *call,
                    Ending { ended, reported: at, answer: *answer, status: *status, error: error.as_deref() },
                )
            }
            Event::Listed { messages } => {
                for &index in messages.iter().filter_map(|id| self.by_id.get(id)) {
                    trace.messages[index].listed.get_or_insert(at);
                }
            }
            Event::Effects { downstream, messages, since_us } => {
                let mut counts = HashMap::new();
                messages.iter().for_each(|&message| *counts.entry(message).or_default() += 1);
                trace.effects.insert(*downstream, (Time::from_micros(*since_us), counts));
            }
            Event::Stalled { length } => {
                let from = at.saturating_sub(*length).max(trace.stalls.last().map_or(Time::ZERO, |last| last.to));
                trace.stalls.push(Span { from, to: at });
            }
            Event::FaultBegan { id, fault, process } => {
                let (span, fired) =
                    (Span { from: at, to: NEVER }, fires_unseen(fault).then_some(at).into_iter().collect());
                trace.faults.push(Injected { id: *id, fault, process: *process, span, fired });
                if matches!(fault, Fault::Operator(_)) {
                    trace.close_all(at);
                }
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
                let Some(Injected { fault, span, .. }) = trace.faults.iter_mut().find(|fault| fault.id == *id) else {
                    return;
                };
                span.to = at;
                let fault = *fault;
                trace.note_healed(fault, at);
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

    fn wire(&mut self, at: Time, id: ProcessId, connection: u64, wire: &'h Wire, own_group: &str) {
        let trace = &mut self.trace;
        let Some(process) = trace.processes.get_mut(&id) else { return };
        if matches!(wire, Wire::Unassigned | Wire::Assigned { .. } | Wire::Fetched { .. } | Wire::Listening)
            || matches!(wire, Wire::Delivered { .. } | Wire::OutOfScope { .. })
        {
            process.ready.get_or_insert(at);
        }
        process.contact.see(at, connection, wire);
        self.writes.see(at, id, wire);
        self.transactions.see(at, id, wire);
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
                // An eviction's error may be lost to another fault.
                fire(&[BrokerFault::KillBroker, BrokerFault::RevokePassword]);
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
                let delivery = Delivery { at, process: id, count: *count, requested: *requested, copy: None };
                for (&copy, &message) in
                    self.copies.range(first..).take_while(|(copy, _)| **copy <= Position { offset: *last, ..*first })
                {
                    trace.messages[message].deliveries.push(Delivery { copy: Some(copy), ..delivery });
                }
                self.range(*first, *last)
                    .iter_mut()
                    .filter(|own| own.closed.is_none())
                    .for_each(|message| message.deliveries.push(delivery));
                if self.acks == AckPolicy::None {
                    self.settlement_sent(at, id, connection, *first, SettlementKind::Ack);
                }
            }
            // It is meant for a source that is gone.
            Wire::SettlementSent { position, .. } if position.life() < self.life => {}
            Wire::SettlementSent { request, position, kind } => {
                self.requests.insert(*request, Request::Settlement(trace.settlements.len()));
                self.settlement_sent(at, id, connection, *position, *kind);
            }
            &Wire::Nak { partition, offset, .. } => {
                self.at(Position { partition, offset }).into_iter().for_each(|message| message.naks.push(at))
            }
            &Wire::InProgress { partition, offset } => {
                self.at(Position { partition, offset }).into_iter().for_each(|message| message.in_progress.push(at))
            }
            Wire::DeadLetterSent { request, content, unreplicated } => {
                let Some(message) = self.identify(content) else { return };
                let letters = &mut self.trace.messages[message].letters;
                self.requests.insert(*request, Request::Letter { message, letter: letters.len() });
                letters.push(Letter { unreplicated: *unreplicated, ..Letter::pending(id, content, at) });
            }
            Wire::ForwardSent { request, content } => {
                let Some(message) = self.identify(content) else { return };
                let forwards = &mut self.trace.messages[message].forwards;
                self.requests.insert(*request, Request::Forward { message, forward: forwards.len() });
                let position = self
                    .hindsight
                    .forwards
                    .get(request)
                    .copied()
                    .filter(|&own| self.copies.insert(own, message).is_none());
                forwards.push(Forward { write: Letter::pending(id, content, at), position, settlement_sent: None });
            }
            Wire::Regrouped => process.regroups.push(at),
            Wire::Answered { request, refusal: Some(_), .. }
                if self.writes.has(*request) || self.transactions.involves(*request) =>
            {
                strike(BlowKind::Refusal);
                self.requests.get(request).into_iter().for_each(|request| request.follow_up(trace, at, wire));
            }
            Wire::Tampered { request }
            | Wire::Answered { request, .. }
            | Wire::Passed { request }
            | Wire::Deduplicated { request } => {
                self.requests.get(request).into_iter().for_each(|request| request.follow_up(trace, at, wire));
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

    /// The message that stands there, or has a copy there.
    fn at(&mut self, position: Position) -> Option<&mut Message<'h>> {
        let index =
            self.copies.get(&position).copied().or_else(|| self.trace.indices(position, position.offset).next())?;
        self.trace.messages.get_mut(index)
    }

    fn range(&mut self, first: Position, last: i64) -> &mut [Message<'h>] {
        let range = self.trace.indices(first, last);
        &mut self.trace.messages[range]
    }
}
