//! The `dead-letter.*` clauses.

use super::{Facts, Findings, IN_TRANSIT, Message, context::trace_id};
use crate::history::{Content, Signal};

pub(super) fn routed(facts: &Facts, findings: &mut Findings) {
    for message in facts.messages.iter().filter(|_| facts.complete && facts.policy.has_destination()) {
        let copies = message.read_back.len();
        let belongs = message.failed().is_some() && message.succeeded.is_none();
        findings.exercised |= belongs;
        let sent = |index: usize| message.letters.get(index).map_or(facts.end, |letter| letter.sent);
        let allowed = copies_allowed(facts, message);
        if copies > 0 && message.failed().is_none() && message.stranded.is_none() {
            findings.accuse(facts, message, sent(0), "was dead-lettered, though neither permanent nor used up.");
        } else if copies > allowed {
            findings.accuse(
                facts,
                message,
                sent(allowed),
                &format!("was dead-lettered {copies} times, where {allowed} is the most."),
            );
        } else if copies == 0 && belongs && facts.overdue(message).is_some() {
            findings.accuse(facts, message, facts.end, "failed for good, but never reached the destination.");
        }
    }
}

fn copies_allowed(facts: &Facts, message: &Message) -> usize {
    // Every instance hears the advisory for a stranded message.
    let rescuers = facts.processes.values().filter(|process| {
        message.stranded.is_some_and(|stranded| {
            process.signalled(Signal::Kill).or(process.exited).is_none_or(|gone| gone > stranded)
        })
    });
    // A write times out while its writer is frozen, though the confirmation is waiting to be read.
    let pauses = || facts.processes.values().flat_map(|process| process.pauses());
    let frozen = message.letters.iter().filter(|letter| {
        let read = letter.confirmed.map(|confirmed| confirmed + IN_TRANSIT);
        read.is_some_and(|read| pauses().any(|pause| letter.sent < pause.from + IN_TRANSIT && pause.from < read))
    });
    1 + message.disturbances.len() + rescuers.count().saturating_sub(1) + frozen.count().min(pauses().count())
}

pub(super) fn stored_first(facts: &Facts, findings: &mut Findings) {
    for message in facts.messages.iter().filter(|_| !facts.is_loose() && facts.policy.has_destination()) {
        let Some((sent, _)) = message.settlement_sent else { continue };
        let before = |time: Option<_>| time.is_some_and(|time| time < sent);
        if !before(message.failed()) || before(message.succeeded) || before(message.gone) {
            continue;
        }
        findings.exercised = true;
        if !message.letters.iter().any(|letter| before(letter.confirmed)) {
            let predicate =
                match message.letters.iter().any(|letter| letter.stored.is_some()) || !message.read_back.is_empty() {
                    true => "was settled before the broker had confirmed its dead letter.",
                    false => "was settled, but its dead letter was never stored.",
                };
            findings.accuse(facts, message, sent, predicate);
        }
    }
}

pub(super) fn intact(facts: &Facts, findings: &mut Findings) {
    for message in &facts.messages {
        findings.exercised |= !message.read_back.is_empty();
        if let Some(change) =
            message.read_back.iter().find_map(|letter| change(message, letter, &facts.setup.headers.trace))
        {
            let at = message.letters.first().map_or(facts.end, |letter| letter.sent);
            findings.accuse(facts, message, at, &format!("was dead-lettered {change}."));
        }
    }
    for stray in facts.stray_letters.iter().flatten() {
        findings.report(facts.end, format!("The destination holds {} bytes that match no message.", stray.body.size));
    }
}

fn change(message: &Message, letter: &Content, trace_header: &str) -> Option<String> {
    let original = &message.publication.content;
    if letter.body != original.body {
        return Some(format!(
            "with a changed body: {} bytes, where {} were published",
            letter.body.size, original.body.size
        ));
    }
    if letter.key != original.key {
        let [found, wanted] = [letter, original].map(|content| content.key.as_deref().unwrap_or_default());
        return Some(format!("with the key {found:?} in place of {wanted:?}"));
    }
    let mut headers = original.headers.iter().filter(|(name, _)| !name.to_ascii_lowercase().starts_with("nats-"));
    let lost = headers.find(|(name, value)| {
        let same = |kept: &str| if name == trace_header { trace_id(kept) == trace_id(value) } else { kept == value };
        !letter.headers.iter().any(|(own, kept)| own.eq_ignore_ascii_case(name) && same(kept))
    });
    lost.map(|(name, value)| format!("without its header {name}: {value}"))
}

pub(super) fn stranded(facts: &Facts, findings: &mut Findings) {
    for message in facts.messages.iter().filter(|_| facts.complete && facts.policy.has_destination()) {
        let Some(stranded) = message.stranded.filter(|_| message.succeeded.is_none() && message.gone.is_none()) else {
            continue;
        };
        if !message.read_back.is_empty() {
            findings.exercised = true;
        } else if let Some(deadline) = facts.lapse_after(stranded) {
            findings.accuse(
                facts,
                message,
                deadline,
                "was stranded on its last delivery, and never reached the destination.",
            );
        }
    }
}
