//! Finds what the broker confirmed and then lost, which is not to be held against the subject.

use super::{
    facts::Facts,
    trace::{Letter, Message},
};

/// A loss after which only what the subject settled too early can be judged.
pub(super) fn fatal(facts: &Facts) -> Option<String> {
    facts.messages.iter().find_map(|message| {
        let lost = match lost_letters(facts, message) {
            letters if letters.iter().any(|letter| !letter.unreplicated) => "the dead letter",
            _ if facts.rules.lost_settlement(facts, message) => "the commit",
            _ => return None,
        };
        Some(format!("the broker lost {lost} of {}, which it had confirmed; check its log", facts.label(message)))
    })
}

/// Its only confirmed dead letters were lost with a node, and had asked for no more than that node.
pub(super) fn gambled_letter(facts: &Facts, message: &Message) -> bool {
    let lost = lost_letters(facts, message);
    !lost.is_empty() && lost.iter().all(|letter| letter.unreplicated)
}

fn lost_letters<'m>(facts: &Facts, message: &'m Message) -> Vec<&'m Letter<'m>> {
    let was_read = facts.complete && facts.stray_letters.as_ref().is_some_and(Vec::is_empty);
    // With no server stopped since, it was stored too late for the last reading of the destination.
    let stopped_since = |at| facts.faults.iter().any(|fault| fault.fault.stops_a_server() && fault.span.to > at);
    let letters = message.letters.iter().filter(|_| was_read && message.read_back.is_empty());
    letters.filter(|letter| letter.effect.committed().is_some_and(stopped_since)).collect()
}
