//! Finds what the broker confirmed and then lost, which is not to be held against the subject.

use std::time::Duration;

use super::{Facts, Message};

/// An answer that Ackid got this long after a commit was confirmed cannot be older than the commit.
const STALE_ANSWER: Duration = Duration::from_secs(1);

/// A loss after which nothing that the subject did can be judged.
pub(super) fn fatal(facts: &Facts) -> Option<String> {
    facts.messages.iter().find_map(|message| {
        let (lost, remedy) = match message {
            _ if lost_letter(facts, message) => {
                ("the dead letter", "check its log, and that dead letters are written with acks=all")
            }
            _ if lost_commit(facts, message) => ("the commit", "check its log"),
            _ => return None,
        };
        Some(format!("the broker lost {lost} of {}, which it had confirmed; {remedy}", facts.label(message)))
    })
}

/// NATS may forget an ack when a server dies. The repeat is excused, and the rest can still be judged.
pub(super) fn forgotten_acks(facts: &Facts) -> impl Iterator<Item = String> {
    let forgotten = facts.messages.iter().filter(|message| {
        let settled = message.shown_settled.filter(|&settled| facts.may_forget(settled));
        settled.is_some_and(|settled| message.deliveries.iter().any(|delivery| delivery.at > settled + STALE_ANSWER))
    });
    forgotten
        .map(|message| format!("the broker delivered {} again after it had confirmed its ack", facts.label(message)))
}

fn lost_letter(facts: &Facts, message: &Message) -> bool {
    let mut stored = message.letters.iter().filter_map(|letter| letter.stored);
    let was_read = facts.complete && facts.stray_letters.as_ref().is_some_and(Vec::is_empty);
    // With no server stopped since, it was stored too late for the last reading of the destination.
    let stopped_since =
        |stored| facts.faults.iter().any(|fault| fault.fault.stops_a_server() && fault.span.to > stored);
    was_read && message.read_back.is_empty() && stored.any(stopped_since)
}

fn lost_commit(facts: &Facts, message: &Message) -> bool {
    let Some(settled) = message.shown_settled.filter(|_| facts.is_kafka()) else { return false };
    let position = message.position;
    if !facts.faults.iter().any(|fault| fault.fault.stops_a_server()) {
        return false;
    }
    let mut later =
        facts.observations.iter().filter(|(at, _)| *at > settled + STALE_ANSWER + facts.stall(settled, *at));
    let fell =
        later.any(|(_, state)| !state.next.iter().any(|next| next.partition == position.partition && *next > position));
    let taken_back = || {
        let mut lower = facts
            .settlements
            .iter()
            .filter(|commit| commit.position.partition == position.partition && commit.position < position);
        lower.any(|commit| commit.refused.is_none() && commit.confirmed.is_none_or(|confirmed| confirmed > settled))
    };
    fell && !taken_back()
}
