//! Sorts what happened in a scenario into lanes.

use std::collections::BTreeMap;

use strum::{EnumMessage, IntoStaticStr, VariantArray};

use crate::{
    judge::{Facts, Message},
    model::{Answer, ProcessId, Record, Setup, Time},
};

/// Its name is its CSS class. The legend shows its message, if it has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, IntoStaticStr, EnumMessage, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Kind {
    Running,
    Fault,
    #[strum(message = "back-off")]
    Backoff,
    #[strum(message = "publish")]
    Published,
    Signal,
    #[strum(message = "ok call")]
    Ok,
    Retryable,
    Permanent,
    #[strum(message = "abandoned")]
    Unanswered,
    #[strum(serialize = "letter", message = "dead letter")]
    DeadLetter,
    #[strum(message = "commit or ack")]
    Settlement,
    #[strum(message = "refused or faulted")]
    Refused,
}

pub(super) struct Mark {
    pub(super) kind: Kind,
    pub(super) from: Time,
    pub(super) to: Time,
    pub(super) text: String,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Lane {
    Ackid,
    /// Without a partition it is the instance's own lane.
    Instance {
        name: String,
        partition: Option<i32>,
    },
}

pub(super) struct Timeline {
    pub(super) lanes: BTreeMap<Lane, Vec<Mark>>,
    pub(super) has_partitions: bool,
    pub(super) end: Time,
}

impl Timeline {
    pub(super) fn of(setup: &Setup, records: &[Record]) -> Self {
        let end = records.last().map_or(Time::ZERO, |last| last.at);
        let mut timeline = Self { lanes: BTreeMap::new(), has_partitions: false, end };
        for facts in &Facts::per_group(setup, records) {
            timeline.has_partitions = facts.rules.settles_prefix();
            for fault in &facts.faults {
                timeline.add(Lane::Ackid, Kind::Fault, fault.span.from, fault.span.to, fault.fault.to_string());
            }
            timeline.add_processes(facts);
            facts.messages.iter().for_each(|message| timeline.add_message(facts, message));
            timeline.add_settlements(facts);
        }
        timeline
    }

    fn add(&mut self, lane: Lane, kind: Kind, from: Time, to: Time, text: String) {
        self.lanes.entry(lane).or_default().push(Mark { kind, from, to: to.min(self.end).max(from), text });
    }

    fn add_processes(&mut self, facts: &Facts) {
        for (&id, process) in &facts.processes {
            let exited = process.exited.unwrap_or(self.end);
            self.add(lane(facts, id, None), Kind::Running, process.started, exited, "running".to_owned());
            for &(at, signal) in &process.signals {
                self.add(lane(facts, id, None), Kind::Signal, at, at, signal.to_string());
            }
        }
    }

    fn add_message(&mut self, facts: &Facts, message: &Message) {
        let label = facts.label(message);
        let lane = |process| lane(facts, process, Some(message.position.partition));
        self.add(Lane::Ackid, Kind::Published, message.published, message.published, format!("{label} published"));
        for call in &message.collateral {
            self.add(
                lane(call.process),
                Kind::Retryable,
                call.started,
                call.ended,
                format!("{label}: its batch failed"),
            );
        }
        for (index, call) in message.attempts.iter().enumerate() {
            let (kind, answer) = match call.answer {
                Some(Answer::Ok) => (Kind::Ok, "ok"),
                Some(Answer::Retryable | Answer::Collateral) => (Kind::Retryable, "retryable"),
                Some(Answer::Permanent) => (Kind::Permanent, "permanent"),
                Some(Answer::Abandoned) | None => (Kind::Unanswered, "abandoned"),
            };
            self.add(
                lane(call.process),
                kind,
                call.started,
                call.ended,
                format!("{label}, call {}: {answer}", index + 1),
            );
            if let Some(next) = message.attempts.get(index + 1).filter(|next| next.process == call.process)
                && kind == Kind::Retryable
            {
                self.add(lane(call.process), Kind::Backoff, call.ended, next.started, format!("{label} waits"));
            }
        }
        for letter in &message.letters {
            let (kind, fate) = match letter.effect.committed() {
                Some(_) => (Kind::DeadLetter, "stored"),
                None => (Kind::Refused, "not stored"),
            };
            self.add(lane(letter.process), kind, letter.sent, letter.sent, format!("{label}: dead letter {fate}"));
        }
    }

    fn add_settlements(&mut self, facts: &Facts) {
        for settlement in &facts.settlements {
            let position = settlement.position;
            let what = match facts.rules.settles_prefix() {
                true => format!("commit {}", position.own_offset().saturating_add(1)),
                false => format!("ack or term of sequence {}", position.own_offset()),
            };
            let (kind, fate) = match settlement.refused.is_some() || settlement.tampered {
                true => (Kind::Refused, ", refused or faulted"),
                false => (Kind::Settlement, ""),
            };
            let lane = lane(facts, settlement.process, Some(position.partition));
            self.add(lane, kind, settlement.sent, settlement.sent, what + fate);
        }
    }
}

fn lane(facts: &Facts, process: ProcessId, partition: Option<i32>) -> Lane {
    Lane::Instance { name: facts.instance(process).to_owned(), partition }
}
