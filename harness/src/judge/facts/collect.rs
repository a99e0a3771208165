//! Sorts a history's events by the message, process or fault that they are about.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashMapExt, HashSet};

use super::{
    Call, Delivery, Facts, Injected, Letter, Message, NEVER, Process, Rejection, Settlement, Span, Time, Timers, Upset,
    UpsetKind,
};
use crate::{
    fault::{BrokerFault, ConnectionFault, Fault},
    history::{
        AckPolicy, Closer, Content, Digest, Event, MessageId, Position, ProcessId, Record, SettlementKind, Setup,
        Signal, Wire,
    },
    policy::Policy,
};

struct Collector<'h> {
    facts: Facts<'h>,
    by_id: HashMap<MessageId, usize>,
    by_body: HashMap<Digest, usize>,
    open_calls: HashMap<u64, OpenCall>,
    requests: HashMap<u64, Request>,
    logged_in: HashSet<u64>,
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

pub(super) fn collect<'h>(setup: &'h Setup, records: &'h [Record], group: &str, policy: Policy) -> Facts<'h> {
    let messages = placed_messages(records);
    let indexed = || messages.iter().enumerate().map(|(index, message)| (message.publication, index));
    let mut collector = Collector {
        by_id: indexed().map(|(publication, index)| (publication.message, index)).collect(),
        by_body: indexed().map(|(publication, index)| (publication.content.body, index)).collect(),
        open_calls: HashMap::new(),
        requests: HashMap::new(),
        logged_in: HashSet::default(),
        acks: AckPolicy::Explicit,
        facts: Facts {
            setup,
            records,
            broker: setup.broker,
            attempts: policy.attempts(setup.broker) as usize,
            policy,
            timers: Timers::default(),
            end: records.last().map_or(Time::ZERO, |last| last.at),
            complete: matches!(records.last(), Some(Record { event: Event::Ended, .. })),
            messages,
            strays: Vec::new(),
            processes: BTreeMap::new(),
            settlements: Vec::new(),
            faults: Vec::new(),
            holds: Vec::new(),
            memberships: Vec::new(),
            stray_letters: None,
            gave_up: NEVER,
            lapses: Vec::new(),
            calm: Vec::new(),
            stalls: Vec::new(),
            stimuli: Vec::new(),
            upsets: Vec::new(),
            observations: Vec::new(),
        },
    };
    for record in records {
        collector.event(record.at, &record.event, group);
    }
    let mut facts = collector.facts;
    facts.policy = facts.timers.as_policy().over(&facts.policy);
    facts
}

/// A subject can act on a message before its publisher learns the offset, so positions are read first.
fn placed_messages(records: &[Record]) -> Vec<Message<'_>> {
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
    placed.into_iter().map(|(position, (publication, at))| Message::new(publication, at, position)).collect()
}

impl<'h> Collector<'h> {
    fn event(&mut self, at: Time, event: &'h Event, own_group: &str) {
        let facts = &mut self.facts;
        match event {
            Event::Published(_) | Event::Placed { .. } | Event::Grown { .. } => facts.stimuli.push(at),
            Event::GaveUp { .. } => facts.gave_up = facts.gave_up.min(at),
            Event::Truncated => {
                facts.stimuli.push(at);
                for message in facts.messages.iter_mut().filter(|message| message.published < at) {
                    message.gone.get_or_insert(at);
                }
            }
            Event::Started { process, instance, group, .. } if group == own_group => {
                facts.processes.insert(*process, Process { instance, started: at, ..Process::default() });
            }
            Event::Signalled { process: id, signal } => {
                let Some(process) = facts.processes.get_mut(id) else { return };
                process.signals.push((at, *signal));
                if *signal != Signal::Resume {
                    facts.upsets.push(Upset { at, process: *id, kind: UpsetKind::Displaced });
                }
            }
            Event::Exited { process: id, .. } => {
                let Some(process) = facts.processes.get_mut(id) else { return };
                process.exited = Some(at);
                if process.dismissed().is_none() {
                    facts.upsets.push(Upset { at, process: *id, kind: UpsetKind::Displaced });
                }
            }
            Event::CallStarted { call, process, content, held } => {
                self.call_started(at, *call, *process, content, *held)
            }
            Event::CallEnded { call, answer } => {
                let Some(open) = self.open_calls.remove(call) else { return };
                if let Some(span) =
                    facts.processes.get_mut(&open.process).and_then(|p| p.calls.get_mut(open.in_process))
                {
                    span.to = at;
                }
                if let Some(hold) = open.hold {
                    facts.holds[hold].1.to = at;
                }
                if let Some((message, index)) = open.in_message {
                    let call = &mut facts.messages[message].calls[index];
                    (call.ended, call.answer) = (at, Some(*answer));
                }
            }
            Event::Stalled { length } => {
                let from = at.saturating_sub(*length).max(facts.stalls.last().map_or(Time::ZERO, |last| last.to));
                facts.stalls.push(Span { from, to: at });
            }
            Event::FaultBegan { id, fault, process } => {
                // Toxiproxy confirms a link fault, a node is seen to exit, and a refusal leaves no trace that the tap could see.
                let unseen =
                    matches!(fault, Fault::Link(_) | Fault::Node(_) | Fault::Connection(ConnectionFault::Refuse));
                let (span, fired) = (Span { from: at, to: NEVER }, unseen.then_some(at).into_iter().collect());
                facts.faults.push(Injected { id: *id, fault, process: *process, span, fired });
            }
            Event::FaultFired { id, process } => {
                facts.faults.iter_mut().filter(|fault| fault.id == *id).for_each(|fault| fault.fired.push(at));
                facts.upsets.push(Upset { at, process: *process, kind: UpsetKind::Cut });
            }
            Event::FaultEnded { id } => {
                facts.faults.iter_mut().filter(|fault| fault.id == *id).for_each(|fault| fault.span.to = at);
            }
            Event::Wire { process, connection, wire } => self.wire(at, *process, *connection, wire, own_group),
            Event::Observed { group, state } if group == own_group => facts.observations.push((at, state)),
            Event::ReadBack { letters } => {
                // Each reading is of the whole destination.
                facts.messages.iter_mut().for_each(|message| message.read_back.clear());
                let mut strays = Vec::new();
                for letter in letters {
                    match self.identify(letter) {
                        Some(message) => self.facts.messages[message].read_back.push(letter),
                        None => strays.push(letter),
                    }
                }
                self.facts.stray_letters = Some(strays);
            }
            _ => {}
        }
    }

    fn identify(&self, content: &Content) -> Option<usize> {
        content.id.and_then(|id| self.by_id.get(&id)).or_else(|| self.by_body.get(&content.body)).copied()
    }

    fn call_started(&mut self, at: Time, id: u64, caller: ProcessId, content: &'h Content, held: bool) {
        let message = self.identify(content);
        let facts = &mut self.facts;
        let Some(process) = facts.processes.get_mut(&caller) else { return };
        let span = Span { from: at, to: NEVER };
        let open = OpenCall {
            process: caller,
            in_process: process.calls.len(),
            in_message: message.map(|message| (message, facts.messages[message].calls.len())),
            hold: held.then_some(facts.holds.len()),
        };
        process.calls.push(span);
        facts.holds.extend(held.then_some((caller, span)));
        let call = Call { process: caller, content, started: at, ended: NEVER, answer: None };
        message.map_or(&mut facts.strays, |message| &mut facts.messages[message].calls).push(call);
        self.open_calls.insert(id, open);
    }

    fn wire(&mut self, at: Time, id: ProcessId, connection: u64, wire: &'h Wire, own_group: &str) {
        let facts = &mut self.facts;
        let Some(process) = facts.processes.get_mut(&id) else { return };
        if matches!(wire, Wire::Unassigned | Wire::Assigned { .. } | Wire::Fetched { .. } | Wire::Listening)
            || matches!(wire, Wire::Delivered { .. } | Wire::OutOfScope { .. })
        {
            process.ready.get_or_insert(at);
        }
        let mut upset = |kind| facts.upsets.push(Upset { at, process: id, kind });
        let mut fire = |kinds: &[BrokerFault]| {
            let active = facts.faults.iter_mut().filter(|fault| fault.span.contains(at));
            active
                .filter(|fault| matches!(fault.fault, Fault::Broker(kind) if kinds.contains(kind)))
                .for_each(|fault| fault.fired.push(at));
        };
        match wire {
            Wire::Connected { node } => process.connects.push((at, *node)),
            Wire::Disconnected { by: Closer::Subject } => {
                // Clients close spare connections of their own accord; only under a fault is that a loss.
                let lingers = |fault: &Injected| matches!(fault.fault, Fault::Connection(ConnectionFault::HalfOpen));
                if process.dismissed().is_none()
                    && facts.faults.iter().any(|fault| fault.span.contains(at) || lingers(fault))
                {
                    upset(UpsetKind::Cut);
                }
            }
            Wire::Disconnected { .. } => {
                fire(&[BrokerFault::KillBroker]);
                upset(UpsetKind::Cut);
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
                upset(UpsetKind::Cut);
            }
            Wire::Unassigned => {
                if process.joins.last().is_none_or(|join| join.to < NEVER) {
                    process.joins.push(Span { from: at, to: NEVER });
                }
                upset(UpsetKind::Displaced);
            }
            Wire::Assigned { generation, partitions, protocol } => {
                process.joins.last_mut().into_iter().for_each(|join| join.to = join.to.min(at));
                process.assignments.push((at, partitions));
                process.protocol = Some(*protocol);
                upset(UpsetKind::Assigned { generation: *generation, partitions });
            }
            Wire::Fetched { from } => process.fetches.push((at, *from)),
            Wire::Consumer { name, acks, ack_wait_ms, .. } => {
                self.acks = *acks;
                if name == own_group && *ack_wait_ms > 0 {
                    facts.timers.ack_wait_ms = Some(*ack_wait_ms);
                }
            }
            Wire::Timer { timer, ms } => facts.timers.note(*timer, *ms),
            Wire::Delivered { first, last, count, requested } => {
                let delivery = Delivery { at, process: id, count: *count, requested: *requested };
                self.range(*first, *last).iter_mut().for_each(|message| message.deliveries.push(delivery));
                if self.acks == AckPolicy::None {
                    self.settlement_sent(at, id, connection, *first, SettlementKind::Ack);
                }
            }
            Wire::SettlementSent { request, position, kind } => {
                self.requests.insert(*request, Request::Settlement(facts.settlements.len()));
                self.settlement_sent(at, id, connection, *position, *kind);
            }
            Wire::Nak { offset, .. } => self.sequence(*offset).for_each(|message| message.naks.push(at)),
            Wire::InProgress { offset } => self.sequence(*offset).for_each(|message| message.in_progress.push(at)),
            Wire::DeadLetterSent { request, content } => {
                let Some(message) = self.identify(content) else { return };
                let letters = &mut self.facts.messages[message].letters;
                self.requests.insert(*request, Request::Letter { message, letter: letters.len() });
                letters.push(Letter { sent: at, stored: None, confirmed: None, faulted: None });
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
        self.facts.settlements.push(settlement);
    }

    fn follow_up(&mut self, at: Time, request: u64, wire: &Wire) {
        match self.requests.get(&request).copied() {
            Some(Request::Settlement(index)) => {
                let settlement = &mut self.facts.settlements[index];
                match wire {
                    Wire::Answered { refusal: None, .. } => settlement.confirmed = Some(at),
                    Wire::Answered { .. } => settlement.refused = Some(at),
                    _ => settlement.tampered = true,
                }
            }
            Some(Request::Letter { message, letter }) => {
                let letter = &mut self.facts.messages[message].letters[letter];
                match wire {
                    Wire::Answered { refusal: None, withheld, .. } => {
                        (letter.stored, letter.confirmed) = (Some(at), (!withheld).then_some(at));
                    }
                    Wire::Passed { .. } => letter.confirmed = letter.stored.map(|_| at),
                    _ => letter.faulted = letter.faulted.or(Some(at)),
                }
            }
            None => {}
        }
    }

    fn range(&mut self, first: Position, last: i64) -> &mut [Message<'h>] {
        let range = self.facts.indices(first, last);
        &mut self.facts.messages[range]
    }

    fn sequence(&mut self, offset: i64) -> impl Iterator<Item = &mut Message<'h>> {
        self.range(Position { partition: 0, offset }, offset).iter_mut()
    }
}
