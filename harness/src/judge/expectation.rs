//! Compares what happened with what the scenario expects of each message.

use std::{collections::BTreeSet, fmt::Debug};

use super::{
    clauses::Breach,
    facts::Facts,
    trace::{Attempt, Message},
};
use crate::model::{Departure, Expectation, Policy, Setup};

/// The first expectation that was missed, and whether a fault or the like may explain it. One that none explains goes first.
pub(super) fn first_miss(facts: &Facts) -> Option<(Breach, bool)> {
    let misses = facts.setup.expectations.iter().flat_map(|(name, expected)| {
        let named = move || facts.messages.iter().filter(move |message| message.publication.name == *name);
        let callers: BTreeSet<_> =
            named().flat_map(|message| &message.attempts).map(|attempt| facts.instance(attempt.process)).collect();
        named().filter_map(move |message| {
            let miss =
                differs("instances", expected.instances.filter(|_| facts.passed_over(message) == 0), callers.len())
                    .or_else(|| miss(facts, message, expected))?;
            let excusable = !message.causes.is_empty() && expected.disturbed != Some(false);
            Some((
                Breach::about(facts, message, facts.end, "A message ends otherwise than the scenario expects", &miss),
                excusable,
            ))
        })
    });
    misses.min_by_key(|(_, excusable)| *excusable)
}

/// The ways in which the subject's policy differs from the scenario's, by its file or by the wire.
pub(super) fn departures(facts: &Facts) -> BTreeSet<Departure> {
    let pace = |policy: &Policy| (policy.session_timeout(), policy.ack_wait());
    let is_hit_harder = facts.faults.iter().any(|fault| fault.is_mild_under(&facts.policy) && !facts.is_mild(fault));
    let by_wire = (pace(&facts.policy) != pace(&facts.setup.policy) || is_hit_harder).then_some(Departure::Pace);
    let Setup { batches, inputs, claims, .. } = facts.setup;
    let is_batched = *batches || !claims.is_empty() && has_batches(facts);
    let by_shape = (is_batched || inputs.names().count() > 1).then_some(Departure::Shape);
    facts.setup.departures.iter().copied().chain(by_wire).chain(by_shape).collect()
}

/// Whether anything happened in this history that would have gone otherwise under the scenario's own policy.
pub(super) fn came_into_play(facts: &Facts, departure: Departure) -> bool {
    let mut messages = facts.messages.iter();
    match departure {
        Departure::Mode => messages.any(|message| message.used_up.is_some() || message.lost_to_crash),
        Departure::Retries => {
            messages.any(|message| message.failed().is_some() || message.attempts.iter().any(Attempt::may_be_retried))
        }
        Departure::Shape => {
            // With several topics, an even share may leave one instance nothing of the first.
            let is_shared_out =
                facts.setup.inputs.names().count() > 1 && facts.memberships.iter().any(|one| one.shares.len() > 1);
            is_shared_out || has_batches(facts) || messages.any(|message| !message.forwards.is_empty())
        }
        Departure::Pace => !facts.holds.is_empty() || !facts.faults.is_empty() || !facts.blows.is_empty(),
    }
}

/// A client may send any writes to an output or a store together.
fn has_batches(facts: &Facts) -> bool {
    let mut attempts = facts.messages.iter().flat_map(|message| message.attempts.iter().chain(&message.collateral));
    !facts.setup.claims.main().takes_scripts() || attempts.any(|attempt| attempt.batch.is_some())
}

fn miss(facts: &Facts, message: &Message, expected: &Expectation) -> Option<String> {
    // A subject may count a failed batch as an attempt, or not.
    let counted = message.attempts.iter().filter(|attempt| !attempt.is_shared_failure()).count()
        ..=message.attempts.len() + facts.passed_over(message);
    let attempts =
        expected.calls.map(|attempts| attempts.given(facts.limit as u32)).filter(|calls| !counted.contains(calls));
    let answer = message.attempts.last().and_then(|attempt| attempt.answer);
    differs("calls", attempts, message.attempts.len())
        .or_else(|| differs("answer", expected.answer, answer?))
        .or_else(|| differs("a call", expected.answer.map(|_| true), answer.is_some()))
        .or_else(|| differs("settled", expected.settled, message.settled.is_some()))
        .or_else(|| differs("dead_letters", expected.dead_letters, message.read_back.len()))
        .or_else(|| differs("disturbed", expected.disturbed, !message.causes.is_empty()))
}

fn differs<T: PartialEq + Debug>(what: &str, expected: Option<T>, actual: T) -> Option<String> {
    let expected = expected.filter(|expected| *expected != actual)?;
    Some(format!("ended with {what} = {actual:?}, where the scenario expects {expected:?}.").to_lowercase())
}
