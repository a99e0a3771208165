//! Sorts what happened in a scenario into lanes.

use std::collections::BTreeMap;

use crate::{
    history::{Answer, ProcessId, Record, Setup},
    judge::{Facts, Message, Time, fault_name, signal_name},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Kind {
    Running,
    Fault,
    Backoff,
    Published,
    Signal,
    Ok,
    Retryable,
    Permanent,
    Unanswered,
    DeadLetter,
    Settlement,
    Refused,
}

impl Kind {
    /// Each kind's CSS class, and its name in the legend.
    pub(super) const ALL: [(Self, &str, &str); 12] = [
        (Self::Running, "running", "running"),
        (Self::Fault, "fault", "fault"),
        (Self::Backoff, "backoff", "back-off"),
        (Self::Published, "published", "publish"),
        (Self::Signal, "signal", "signal"),
        (Self::Ok, "ok", "ok call"),
        (Self::Retryable, "retryable", "retryable"),
        (Self::Permanent, "permanent", "permanent"),
        (Self::Unanswered, "unanswered", "abandoned"),
        (Self::DeadLetter, "letter", "dead letter"),
        (Self::Settlement, "settlement", "commit or ack"),
        (Self::Refused, "refused", "refused or faulted"),
    ];

    pub(super) fn class(self) -> &'static str {
        Self::ALL[self as usize].1
    }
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
            timeline.has_partitions = facts.is_kafka();
            for fault in &facts.faults {
                timeline.add(Lane::Ackid, Kind::Fault, fault.span.from, fault.span.to, fault_name(fault.fault));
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
                self.add(lane(facts, id, None), Kind::Signal, at, at, signal_name(signal).to_owned());
            }
        }
    }

    fn add_message(&mut self, facts: &Facts, message: &Message) {
        let label = facts.label(message);
        let lane = |process| lane(facts, process, Some(message.position.partition));
        self.add(Lane::Ackid, Kind::Published, message.published, message.published, format!("{label} published"));
        for (index, call) in message.calls.iter().enumerate() {
            let (kind, answer) = match call.answer {
                Some(Answer::Ok) => (Kind::Ok, "ok"),
                Some(Answer::Retryable) => (Kind::Retryable, "retryable"),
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
            if let Some(next) = message.calls.get(index + 1).filter(|next| next.process == call.process)
                && kind == Kind::Retryable
            {
                self.add(lane(call.process), Kind::Backoff, call.ended, next.started, format!("{label} waits"));
            }
        }
        for letter in &message.letters {
            let holder = message.deliveries.iter().rfind(|delivery| delivery.at < letter.sent);
            let (kind, fate) = match letter.stored {
                Some(_) => (Kind::DeadLetter, "stored"),
                None => (Kind::Refused, "not stored"),
            };
            let lane = holder.map_or(Lane::Ackid, |delivery| lane(delivery.process));
            self.add(lane, kind, letter.sent, letter.sent, format!("{label}: dead letter {fate}"));
        }
    }

    fn add_settlements(&mut self, facts: &Facts) {
        for settlement in &facts.settlements {
            let position = settlement.position;
            let what = match facts.is_kafka() {
                true => format!("commit {}", position.offset.saturating_add(1)),
                false => format!("ack or term of sequence {}", position.offset),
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
