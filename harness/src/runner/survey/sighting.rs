//! What one survey showed.

use std::{collections::HashSet, path::PathBuf};

use crate::{
    brokers::Names,
    judge::{Facts, Message},
    model::{Event, MessageId, Record, Setup, Usage, Wire},
    subject::Habits,
};

/// The names of its messages. This one is there before the subject is.
pub(super) const EARLY: &str = "early";
pub(crate) const GOOD: &str = "good";
pub(crate) const REJECTED: &str = "rejected";
pub(crate) const FAILING: &str = "failing";

pub(crate) struct Sighting {
    pub(crate) setup: Setup,
    pub(crate) names: Names,
    pub(crate) records: Vec<Record>,
    /// The end of what the subject printed, to end a sentence with.
    pub(crate) last_output: String,
    pub(crate) folder: PathBuf,
}

impl Sighting {
    pub(crate) fn facts(&self) -> Facts<'_> {
        Facts::per_group(&self.setup, &self.records).swap_remove(0)
    }

    pub(crate) fn names_used(&self, usage: Usage) -> Vec<&str> {
        names_used(&self.records, usage)
    }

    pub(crate) fn wires(&self) -> impl Iterator<Item = &Wire> {
        wires(&self.records)
    }

    /// The group or durable that it uses in place of the one that it was given. Those for retry topics have suffixes.
    pub(crate) fn own_group(&self) -> Option<&str> {
        let groups = self.names_used(Usage::Joins);
        groups.iter().copied().min_by_key(|name| name.len()).filter(|_| !groups.contains(&self.setup.group.as_str()))
    }

    /// Where the subject wrote this message, in order.
    pub(crate) fn destinations_of(&self, id: MessageId) -> Vec<&str> {
        let written = self.wires().filter_map(|wire| match wire {
            Wire::Named { usage: Usage::Writes, name, message } if *message == Some(id) => Some(name.as_str()),
            _ => None,
        });
        written.collect()
    }

    /// Each request that the handler refused, with its status and the message that it named.
    pub(crate) fn unrouted(&self) -> impl Iterator<Item = (&str, u16, Option<MessageId>)> {
        self.records.iter().filter_map(|record| match &record.event {
            Event::Unrouted { request, status, message, .. } => Some((request.as_str(), *status, *message)),
            _ => None,
        })
    }

    pub(crate) fn habits(&self) -> Habits {
        let facts = self.facts();
        let pushed = |shared| self.wires().any(|wire| *wire == Wire::Pushed { is_shared: shared });
        let is_passed_over = |message: &Message| message.publication.name == EARLY && message.deliveries.is_empty();
        let is_read = |message: &Message| {
            message.publication.name == GOOD && message.position.partition == 0 && !message.deliveries.is_empty()
        };
        let mut seconds = facts.processes.values().filter(|process| process.instance != "a");
        Habits {
            starts_at_latest: facts.messages.iter().any(is_passed_over) && facts.messages.iter().any(is_read),
            is_pushed: pushed(true) || pushed(false),
            batches: facts.attempts().any(|(_, attempt)| attempt.batch.is_some()),
            is_exclusive: pushed(false),
            runs_alone: seconds.any(|process| process.exited.is_some()),
            protocol: facts.processes.values().find_map(|process| process.protocol),
            refused: Default::default(),
        }
    }
}

fn wires(records: &[Record]) -> impl Iterator<Item = &Wire> {
    records.iter().filter_map(|record| if let Event::Wire { wire, .. } = &record.event { Some(wire) } else { None })
}

/// Each once, in the order of their first use.
pub(super) fn names_used(records: &[Record], wanted: Usage) -> Vec<&str> {
    let mut seen = HashSet::new();
    let names = wires(records).filter_map(|wire| match wire {
        Wire::Named { usage, name, .. } if *usage == wanted => Some(name.as_str()),
        _ => None,
    });
    names.filter(|name| seen.insert(*name)).collect()
}

/// It has asked for the messages of a source.
pub(super) fn is_reading(facts: &Facts) -> bool {
    facts.processes.values().any(|process| !process.fetches.is_empty() || !process.contact.listening.is_empty())
}

/// After an ok call, the subject did what follows a failure.
pub(super) fn is_taken_for_failed(message: &Message) -> bool {
    let has_reacted = message.attempts.len() > 2
        || !message.letters.is_empty()
        || !message.forwards.is_empty()
        || !message.naks.is_empty();
    message.succeeded.is_some() && has_reacted
}
