//! Picks the events that show a breach, and puts them in words.

use std::collections::HashMap;

use super::{
    clauses::{Breach, Retry, retries, seconds},
    facts::Facts,
    trace::{Message, Settlement},
};
use crate::model::{Answer, Clause, Downstream, Event, Evidence, Position, ProcessId, SettlementKind, Time, Wire};

const MAX_LINES: usize = 14;
const GAPS_SHOWN: usize = 6;

pub(super) fn evidence(clause: Clause, breach: &Breach, facts: &Facts) -> Vec<Evidence> {
    if clause == Clause::Jitter {
        return last_gaps(breach, facts);
    }
    let message = breach.message_in(facts);
    let falls_short = |own: &&Settlement| {
        message.is_some_and(|message| {
            own.position.partition == message.position.partition && own.position < message.position
        })
    };
    let last_short =
        facts.settlements.iter().filter(|own| own.sent <= breach.at).rfind(falls_short).map(|own| own.position);
    let mut narrator = Narrator { facts, clause, message, requests: HashMap::new(), last_settlement: None, last_short };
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

fn last_gaps(breach: &Breach, facts: &Facts) -> Vec<Evidence> {
    let mut retries: Vec<_> = retries(facts).filter(|retry| retry.next.started <= breach.at).collect();
    retries.sort_by_key(|retry| retry.next.started);
    let line = |retry: &Retry| Evidence {
        seconds: retry.next.started.as_secs_f64(),
        text: format!("{} waited {} after failure {}", facts.label(retry.message), seconds(retry.gap()), retry.number),
        here: retry.next.started == breach.at,
    };
    retries[retries.len().saturating_sub(GAPS_SHOWN)..].iter().map(line).collect()
}

/// Tells the events that bear on one message or, without one, on the instances.
struct Narrator<'a, 'h> {
    facts: &'a Facts<'h>,
    clause: Clause,
    message: Option<&'a Message<'h>>,
    /// The settlements and dead letters told so far, whose answers are told too.
    requests: HashMap<u64, &'static str>,
    last_settlement: Option<Position>,
    /// Of the commits that stop short of the message, only the last is told.
    last_short: Option<Position>,
}

impl Narrator<'_, '_> {
    fn tell(&mut self, at: Time, event: &Event, here: bool) -> Option<String> {
        let facts = self.facts;
        let by =
            |process: &ProcessId, text: String| Some(format!("{}: {text}", facts.processes.get(process)?.instance));
        match event {
            Event::Published(_) if self.message?.published == at => Some("published".to_owned()),
            Event::Started { process, .. } => by(process, "started".to_owned()),
            Event::Signalled { process, signal } => by(process, signal.to_string()),
            Event::Exited { process, status } => by(process, format!("exited ({status})")),
            Event::CallStarted { process, .. } => by(process, self.call_started(at, here)?),
            Event::Unrouted { process, request, status, .. } => {
                by(process, format!("{request} -> {status}, which is no call"))
            }
            Event::CallEnded { answer: Answer::Collateral, .. } => {
                let call = self.message?.collateral.iter().find(|call| call.reported == at)?;
                let own = call.error.map(|error| format!("its transaction failed ({error})"));
                by(&call.process, own.unwrap_or("its batch failed over another message".to_owned()))
            }
            Event::CallEnded { answer, .. } => {
                let (index, call) = self.message?.attempts.iter().enumerate().find(|(_, call)| call.reported == at)?;
                let answer = if *answer == Answer::Abandoned && facts.setup.claims.has(Downstream::Postgres) {
                    "rolled back".to_owned()
                } else if *answer == Answer::Abandoned {
                    "abandoned by the subject".to_owned()
                } else if *answer == Answer::Ok && facts.setup.claims.has(Downstream::Postgres) {
                    "committed".to_owned()
                } else {
                    answer.to_string()
                };
                by(
                    &call.process,
                    format!(
                        "call {}{} -> {answer}{}",
                        index + 1,
                        if call.batch.is_some() { ", in a batch" } else { "" },
                        call.status_remark()
                    ),
                )
            }
            Event::Misdirected { process } => by(process, "its first address is dead".to_owned()),
            Event::Compacted => Some("the source is compacted".to_owned()),
            Event::FaultBegan { fault: kind, .. } => Some(format!("fault injected: {kind}")),
            Event::FaultEnded { id } => {
                let ended = facts.faults.iter().find(|fault| fault.id == *id)?;
                ended.fault.is_lasting().then(|| format!("fault healed: {}", ended.fault))
            }
            Event::Wire { process, wire, .. } => by(process, self.wire(at, wire, here)?),
            Event::Listed { .. } if self.message?.listed == Some(at) => Some("the store lists it".to_owned()),
            Event::Effects { downstream, .. } => {
                let count = facts.effects_of(self.message?, *downstream)?;
                Some(format!("{} holds {count} of it", downstream.title()))
            }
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
        let Some(index) = self.message.and_then(|message| message.attempts.iter().position(|call| call.started == at))
        else {
            return here.then(|| "call".to_owned());
        };
        let held = self.facts.holds.iter().any(|hold| hold.span.from == at);
        let has_commit = self.facts.setup.claims.has(Downstream::Postgres);
        (held || here || has_commit).then(|| format!("call {}{}", index + 1, if held { ", held" } else { "" }))
    }

    fn wire(&mut self, at: Time, wire: &Wire, here: bool) -> Option<String> {
        let (facts, message) = (self.facts, self.message);
        let is_own =
            |partition, offset| message.is_some_and(|message| message.position == Position { partition, offset });
        Some(match wire {
            Wire::Connected { .. } if message.is_none() => "connected".to_owned(),
            Wire::Disconnected { .. } if message.is_none() => "disconnected".to_owned(),
            Wire::LoginStarted if message.is_none() => "login started".to_owned(),
            Wire::LoginRejected => "login rejected".to_owned(),
            Wire::Consumer { max_deliver, ack_wait_ms, .. } if here => {
                format!("the durable has MaxDeliver {max_deliver} and AckWait {ack_wait_ms} ms")
            }
            Wire::Listening | Wire::Unassigned if here => "asks for work".to_owned(),
            Wire::Denied => "authorization denied".to_owned(),
            Wire::Garbage { reason } => format!("sent garbage ({reason})"),
            Wire::Assigned { generation, partitions, .. } => {
                let inputs = &facts.setup.inputs;
                let name = |&number: &i32| {
                    if inputs.names().count() > 1 { inputs.partition(number) } else { number.to_string() }
                };
                format!(
                    "assigned [{}] in generation {generation}",
                    partitions.iter().map(name).collect::<Vec<_>>().join(", ")
                )
            }
            Wire::Fetched { from } if here => format!("fetch from {}", facts.rules.place(facts, *from)),
            Wire::Delivered { count, first, .. }
                if here || message?.deliveries.iter().any(|delivery| delivery.at == at) =>
            {
                if facts.setup.inputs.is_retry(first.partition) {
                    format!("delivered from {}", facts.setup.inputs.name(first.partition))
                } else if facts.rules.retries_in_process() || facts.has_retry_topics() {
                    "delivered".to_owned()
                } else {
                    format!("delivery {count} of {}", facts.limit)
                }
            }
            Wire::Nak { partition, offset, delay_ms } if is_own(*partition, *offset) => {
                format!("nak, with a delay of {delay_ms} ms")
            }
            Wire::SettlementSent { request, position, kind } => {
                let is_short = message.is_some_and(|message| {
                    position.partition == message.position.partition && *position <= message.position
                });
                let bears = match (message, kind) {
                    (None, _) => {
                        let has_failed = |own: &Settlement| own.sent == at && (own.tampered || own.refused.is_some());
                        matches!(self.clause, Clause::InRange | Clause::Monotonic)
                            || facts.settlements.iter().any(has_failed)
                    }
                    (Some(_), SettlementKind::Commit) if is_short => {
                        self.last_short.map(Position::next) == Some(*position)
                    }
                    (Some(message), SettlementKind::Commit) => {
                        message.positions().any(|own| own.partition == position.partition)
                    }
                    (Some(message), _) => message.positions().any(|own| own == *position),
                };
                let repeated =
                    bears && self.last_settlement.replace(*position) == Some(*position) && facts.rules.settles_prefix();
                if !here && (!bears || repeated) {
                    return None;
                }
                self.requests.insert(*request, kind.into());
                match kind {
                    SettlementKind::Commit => {
                        format!(
                            "commit {} = {}{}",
                            facts.setup.inputs.partition(position.partition),
                            position.own_offset(),
                            if is_short { ", which stops short of it" } else { "" }
                        )
                    }
                    _ => format!("{kind} {}", facts.rules.place(facts, *position)),
                }
            }
            Wire::DeadLetterSent { request, .. } if message?.letters.iter().any(|letter| letter.sent == at) => {
                self.requests.insert(*request, "dead letter");
                "dead letter sent".to_owned()
            }
            Wire::ForwardSent { request, .. } if message?.forwards.iter().any(|forward| forward.write.sent == at) => {
                self.requests.insert(*request, "forward");
                "forward to a retry topic sent".to_owned()
            }
            Wire::OutputSent { request, messages, .. } | Wire::StoreSent { request, messages }
                if messages.contains(&message?.publication.message) =>
            {
                let is_record = matches!(wire, Wire::OutputSent { .. });
                self.requests.insert(*request, if is_record { "record" } else { "write" });
                if is_record { "record sent to the output" } else { "its id sent to the store" }.to_owned()
            }
            Wire::Deduplicated { request } => format!("{} dropped as a second copy", self.requests.get(request)?),
            Wire::Durability { of, weakness: Some(weakness) } if here => format!("has {of} kept {weakness}"),
            Wire::Held { request } => format!("{} held", self.requests.get(request)?),
            Wire::Enlisted { request, transaction } => {
                format!("{} is part of the transaction {transaction:?}", self.requests.get(request)?)
            }
            Wire::TransactionEnding { request, commits, .. } if !self.requests.is_empty() => {
                let what = if *commits { "transaction's commit" } else { "transaction's abort" };
                self.requests.insert(*request, what);
                format!("{what} sent")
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
