//! Picks the events that show a breach, and puts them in words.

use std::collections::HashMap;

use super::{Facts, Message, Time, clauses::Breach};
use crate::{
    fault::{Action, Fault, LinkFault, NodeFault},
    history::{Answer, Event, Position, ProcessId, SettlementKind, Signal, Wire},
    outcome::Evidence,
};

const MAX_LINES: usize = 14;

pub(super) fn of(breach: &Breach, facts: &Facts) -> Vec<Evidence> {
    let message = facts.messages.iter().find(|message| Some(message.publication.message) == breach.message);
    let mut narrator = Narrator { facts, message, requests: HashMap::new(), last_settlement: None };
    let since = message.map_or(Time::ZERO, |message| message.published);
    let mut lines: Vec<Evidence> = Vec::new();
    for record in facts.records.iter().take_while(|record| record.at <= breach.at) {
        let here = record.at == breach.at;
        if let Some(text) = narrator.tell(record.at, &record.event, here).filter(|_| record.at >= since) {
            lines.push(Evidence { seconds: record.at.as_secs_f64(), text, here });
        }
    }
    lines.dedup_by(|later, earlier| later.text == earlier.text && !later.here);
    if !lines.last().is_some_and(|last| last.here) {
        lines.push(Evidence { seconds: breach.at.as_secs_f64(), text: "deadline passed".to_owned(), here: true });
    }
    lines.split_off(lines.len().saturating_sub(MAX_LINES))
}

impl Facts<'_> {
    /// As in `"charge" (payments[0] offset 4)`.
    pub(crate) fn label(&self, message: &Message) -> String {
        let number = message.publication.number.map(|number| format!(" {number}")).unwrap_or_default();
        format!("{:?}{number} ({})", message.publication.name, self.place(message.position))
    }

    fn place(&self, Position { partition, offset }: Position) -> String {
        match self.is_kafka() {
            true => format!("{}[{partition}] offset {offset}", self.setup.source),
            false => format!("{} sequence {offset}", self.setup.source),
        }
    }
}

pub(crate) fn fault(fault: &Fault) -> String {
    match fault {
        Fault::Connection(kind) => spelled(kind),
        Fault::Broker(kind) => spelled(kind),
        Fault::Node(NodeFault { action, role, node }) => {
            let role = role.map(|role| format!(" ({})", spelled(&role))).unwrap_or_default();
            format!("{}-node {}{role}", spelled(action), node.unwrap_or_default())
        }
        Fault::Link(LinkFault::Latency(delay)) => format!("latency {delay:?}"),
        Fault::Link(LinkFault::Bandwidth(rate)) => format!("bandwidth {rate} kB/s"),
        Fault::Link(kind) => spelled(kind),
        Fault::Request(fault) => {
            let action = match fault.action {
                Action::Refuse { .. } => "refuse".to_owned(),
                Action::Throttle { .. } => "throttle".to_owned(),
                plain => spelled(&plain),
            };
            format!("{action} {}", spelled(&fault.request))
        }
    }
}

/// The faults that fired and the signals that were sent, without their parameters.
pub(super) fn faults_in_effect(facts: &Facts) -> Vec<String> {
    let fired =
        facts.faults.iter().filter(|injected| !injected.fired.is_empty()).map(|injected| match injected.fault {
            Fault::Link(LinkFault::Latency(_)) => "latency".to_owned(),
            Fault::Link(LinkFault::Bandwidth(_)) => "bandwidth".to_owned(),
            Fault::Node(fault) => format!("{}-node", spelled(&fault.action)),
            other => fault(other),
        });
    let signals = facts.processes.values().flat_map(|process| &process.signals);
    let signals = signals.filter(|(_, signal)| *signal != Signal::Resume);
    fired.chain(signals.map(|(_, signal)| signal_name(*signal).to_owned())).collect()
}

/// A variant's name as files spell it.
fn spelled(variant: &impl serde::Serialize) -> String {
    serde_json::to_string(variant).unwrap_or_default().replace('"', "")
}

/// Tells the events that bear on one message or, without one, on the instances.
struct Narrator<'a> {
    facts: &'a Facts<'a>,
    message: Option<&'a Message<'a>>,
    /// The settlements and dead letters told so far, whose answers are told too.
    requests: HashMap<u64, &'static str>,
    last_settlement: Option<Position>,
}

impl Narrator<'_> {
    fn tell(&mut self, at: Time, event: &Event, here: bool) -> Option<String> {
        let facts = self.facts;
        let by =
            |process: &ProcessId, text: String| Some(format!("{}: {text}", facts.processes.get(process)?.instance));
        match event {
            Event::Published(_) if self.message?.published == at => Some("published".to_owned()),
            Event::Started { process, .. } => by(process, "started".to_owned()),
            Event::Signalled { process, signal } => by(process, signal_name(*signal).to_owned()),
            Event::Exited { process, status } => by(process, format!("exited ({status})")),
            Event::CallStarted { process, .. } => by(process, self.call_started(at, here)?),
            Event::CallEnded { answer, .. } => {
                let (index, call) = self.message?.calls.iter().enumerate().find(|(_, call)| call.ended == at)?;
                let answer =
                    if *answer == Answer::Abandoned { "abandoned by the subject".to_owned() } else { spelled(answer) };
                by(&call.process, format!("call {} -> {answer}", index + 1))
            }
            Event::FaultBegan { fault: kind, .. } => Some(format!("fault injected: {}", fault(kind))),
            Event::FaultEnded { id } => {
                let ended = facts.faults.iter().find(|fault| fault.id == *id)?;
                ended.fault.is_lasting().then(|| format!("fault healed: {}", fault(ended.fault)))
            }
            Event::Wire { process, wire, .. } => by(process, self.wire(at, wire, here)?),
            Event::Ended => {
                let letters =
                    self.message.filter(|_| facts.policy.has_destination()).map(|message| message.read_back.len());
                Some(letters.map_or("end".to_owned(), |count| format!("end: the destination holds {count} of it")))
            }
            _ => None,
        }
    }

    /// A call that is answered at once is told at its end only.
    fn call_started(&self, at: Time, here: bool) -> Option<String> {
        let Some(index) = self.message.and_then(|message| message.calls.iter().position(|call| call.started == at))
        else {
            return here.then(|| "call".to_owned());
        };
        let held = self.facts.holds.iter().any(|(_, hold)| hold.from == at);
        (held || here).then(|| format!("call {}{}", index + 1, if held { ", held" } else { "" }))
    }

    fn wire(&mut self, at: Time, wire: &Wire, here: bool) -> Option<String> {
        let (facts, message) = (self.facts, self.message);
        let is_own = |offset: &i64| message.is_some_and(|message| message.position.offset == *offset);
        Some(match wire {
            Wire::Connected { .. } if message.is_none() => "connected".to_owned(),
            Wire::LoginStarted if message.is_none() => "login started".to_owned(),
            Wire::LoginRejected => "login rejected".to_owned(),
            Wire::Denied => "authorization denied".to_owned(),
            Wire::Garbage { reason } => format!("sent garbage ({reason})"),
            Wire::Assigned { generation, partitions, .. } => {
                format!("assigned {partitions:?} in generation {generation}")
            }
            Wire::Fetched { from } if here => format!("fetch from {}", facts.place(*from)),
            Wire::Delivered { count, .. } if here || message?.deliveries.iter().any(|delivery| delivery.at == at) => {
                if facts.is_kafka() {
                    "delivered".to_owned()
                } else {
                    format!("delivery {count} of {}", facts.attempts)
                }
            }
            Wire::Nak { offset, delay_ms } if is_own(offset) => format!("nak, with a delay of {delay_ms} ms"),
            Wire::SettlementSent { request, position, kind } => {
                let bears = message.is_none_or(|message| match kind {
                    SettlementKind::Commit => position.partition == message.position.partition,
                    _ => *position == message.position,
                });
                let repeated = bears && self.last_settlement.replace(*position) == Some(*position) && facts.is_kafka();
                if !here && (!bears || repeated) {
                    return None;
                }
                self.requests.insert(*request, "settlement");
                match kind {
                    SettlementKind::Commit => {
                        format!("commit {}[{}] = {}", facts.setup.source, position.partition, position.offset)
                    }
                    _ => format!("{} {}", spelled(kind), facts.place(*position)),
                }
            }
            Wire::DeadLetterSent { request, .. } if message?.letters.iter().any(|letter| letter.sent == at) => {
                self.requests.insert(*request, "dead letter");
                "dead letter sent".to_owned()
            }
            Wire::Tampered { request } => format!("{} hit by the fault", self.requests.get(request)?),
            Wire::Answered { request, refusal, withheld } => {
                let answer = refusal.as_ref().map_or("confirmed".to_owned(), |refusal| format!("refused ({refusal})"));
                format!("{} {answer}{}", self.requests.get(request)?, if *withheld { ", reply withheld" } else { "" })
            }
            Wire::Passed { request } => format!("{} reply passed on", self.requests.get(request)?),
            _ => return None,
        })
    }
}

pub(crate) fn signal_name(signal: Signal) -> &'static str {
    match signal {
        Signal::Kill => "SIGKILL",
        Signal::Terminate => "SIGTERM",
        Signal::Pause => "SIGSTOP",
        Signal::Resume => "SIGCONT",
    }
}
