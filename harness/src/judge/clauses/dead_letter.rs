//! The `dead-letter.*` clauses.

use super::breach::Findings;
use crate::{
    judge::{
        broker_loss::gambled_letter,
        excuses::extra_letters,
        facts::Facts,
        trace::{Attempt, Message},
    },
    model::{Content, is_the_brokers_own, trace_id},
};

pub(super) const UNREPLICATED: &str = "Dead letters are confirmed by one node only";

pub(super) fn routed(facts: &Facts, findings: &mut Findings) {
    // That a message was stranded may show only after its dead letter.
    let may_yet_be_stranded = !facts.complete && !facts.rules.settles_prefix() && !facts.faults.is_empty();
    for message in facts
        .messages
        .iter()
        .filter(|own| facts.policy.has_destination() && !may_yet_be_stranded && own.closed.is_none())
    {
        let belongs = message.failed().is_some() && message.succeeded.is_none();
        findings.exercised |= belongs && facts.complete;
        let sent = |index: usize| message.letters.get(index).map_or(facts.end, |letter| letter.sent);
        let (copies, allowed) = (message.read_back.len(), 1 + extra_letters(facts, message).len());
        if message.failed().is_none() && message.stranding.is_none() && stored(facts, message).next().is_some() {
            let symptom = "A message that has not failed for good is dead-lettered";
            let status = message.attempts.last().map(Attempt::status_remark).unwrap_or_default();
            let predicate = format!("was dead-lettered{status}, though neither permanent nor used up.");
            findings.accuse(facts, message, sent(0), symptom, &predicate);
        } else if !facts.complete {
            continue;
        } else if copies > allowed {
            findings.accuse(
                facts,
                message,
                sent(allowed),
                "A message is dead-lettered more than once",
                &format!("was dead-lettered {copies} times, where {allowed} is the most."),
            );
        } else if copies == 0 && belongs && facts.overdue(message).is_some() {
            findings.accuse(
                facts,
                message,
                facts.end,
                "A message that failed for good is not dead-lettered",
                "failed for good, but never reached the destination.",
            );
        }
    }
}

/// What the destination holds of it or, in a history that was cut short, what the broker confirmed.
fn stored<'m>(facts: &Facts, message: &'m Message) -> impl Iterator<Item = &'m Content> {
    let is_cut_short = !facts.complete;
    let confirmed = message.letters.iter().filter(move |letter| is_cut_short && letter.effect.committed().is_some());
    message.read_back.iter().copied().chain(confirmed.map(|letter| letter.content))
}

pub(super) fn stored_first(facts: &Facts, findings: &mut Findings) {
    for message in facts.messages.iter().filter(|_| !facts.is_loose() && facts.policy.has_destination()) {
        let mut settlements = message.last_settlements().map(|(sent, _)| sent);
        let Some(sent) = settlements.find(|&sent| message.failed().is_some_and(|failed| failed < sent)) else {
            continue;
        };
        let before = |time: Option<_>| time.is_some_and(|time| time < sent);
        if before(message.succeeded) || before(message.gone) {
            continue;
        }
        findings.exercised = true;
        if !message.letters.iter().any(|letter| before(letter.confirmed)) {
            let predicate = match message.letter_stored().is_some() || !message.read_back.is_empty() {
                true => "was settled before the broker had confirmed its dead letter.",
                false => "was settled, but its dead letter was never stored.",
            };
            findings.accuse(facts, message, sent, "A message is settled before its dead letter is safe", predicate);
        } else if gambled_letter(facts, message) {
            let predicate = "was settled once one node had its dead letter, which was then lost with that node.";
            findings.accuse(facts, message, sent, UNREPLICATED, predicate);
        }
    }
}

pub(super) fn intact(facts: &Facts, findings: &mut Findings) {
    for message in &facts.messages {
        findings.exercised |= !message.read_back.is_empty();
        if let Some((symptom, change)) =
            stored(facts, message).find_map(|letter| change(message, letter, &facts.setup.headers.trace))
        {
            let at = message.letters.first().map_or(facts.end, |letter| letter.sent);
            findings.accuse(facts, message, at, symptom, &format!("was dead-lettered {change}."));
        }
    }
    for stray in facts.stray_letters.iter().flatten() {
        findings.report(
            facts.end,
            "The destination gets something that matches no message",
            format!("The destination holds {} bytes that match no message.", stray.body.size),
        );
    }
}

fn change(message: &Message, letter: &Content, trace_header: &str) -> Option<(&'static str, String)> {
    let original = &message.publication.content;
    if letter.body != original.body {
        let sizes = format!("{} bytes, where {} were published", letter.body.size, original.body.size);
        return Some(("A dead letter has another body than its message", format!("with a changed body: {sizes}")));
    }
    if letter.key != original.key {
        let [found, wanted] = [letter, original].map(|content| content.key.as_deref().unwrap_or_default());
        return Some(("A dead letter loses its key", format!("with the key {found:?} in place of {wanted:?}")));
    }
    let mut headers = original.headers.iter().filter(|(name, _)| !is_the_brokers_own(name));
    let lost = headers.find(|(name, value)| {
        let same = |kept: &str| if name == trace_header { trace_id(kept) == trace_id(value) } else { kept == value };
        !letter.headers.iter().any(|(own, kept)| own.eq_ignore_ascii_case(name) && same(kept))
    });
    lost.map(|(name, value)| ("A dead letter loses a header", format!("without its header {name}: {value}")))
}

pub(super) fn stranded(facts: &Facts, findings: &mut Findings) {
    for message in facts.messages.iter().filter(|_| facts.complete && facts.policy.has_destination()) {
        let Some(stranded) = message.stranded().filter(|_| message.succeeded.is_none() && message.gone.is_none())
        else {
            continue;
        };
        if !message.read_back.is_empty() {
            findings.exercised = true;
        } else if let Some(deadline) = facts.lapse_after(stranded) {
            findings.accuse(
                facts,
                message,
                deadline,
                "A stranded message is not dead-lettered",
                "was stranded on its last delivery, and never reached the destination.",
            );
        }
    }
}
