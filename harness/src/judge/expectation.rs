//! Compares what happened with what the scenario expects of each message.

use std::{collections::BTreeSet, fmt::Debug};

use super::{Facts, Message, clauses::Breach};
use crate::scenario::Expectation;

/// The first expectation that was missed, and whether a disturbance may explain it. One that none explains goes first.
pub(super) fn first_miss(facts: &Facts) -> Option<(Breach, bool)> {
    let misses = facts.setup.expectations.iter().flat_map(|(name, expected)| {
        let named = move || facts.messages.iter().filter(move |message| message.publication.name == *name);
        let callers: BTreeSet<_> =
            named().flat_map(|message| &message.calls).map(|call| facts.instance(call.process)).collect();
        named().filter_map(move |message| {
            let miss =
                differs("instances", expected.instances, callers.len()).or_else(|| miss(facts, message, expected))?;
            let excusable = !message.disturbances.is_empty() && expected.disturbed != Some(false);
            Some((Breach::about(facts, message, facts.end, &miss), excusable))
        })
    });
    misses.min_by_key(|(_, excusable)| *excusable)
}

fn miss(facts: &Facts, message: &Message, expected: &Expectation) -> Option<String> {
    let calls = expected.calls.map(|calls| calls.given(facts.attempts as u32));
    let answer = message.calls.last().and_then(|call| call.answer);
    differs("calls", calls, message.calls.len())
        .or_else(|| differs("answer", expected.answer, answer?))
        .or_else(|| differs("a call", expected.answer.map(|_| true), answer.is_some()))
        .or_else(|| differs("settled", expected.settled, message.settled.is_some()))
        .or_else(|| differs("dead_letters", expected.dead_letters, message.read_back.len()))
        .or_else(|| differs("disturbed", expected.disturbed, !message.disturbances.is_empty()))
}

fn differs<T: PartialEq + Debug>(what: &str, expected: Option<T>, actual: T) -> Option<String> {
    let expected = expected.filter(|expected| *expected != actual)?;
    Some(format!("ended with {what} = {actual:?}, where the scenario expects {expected:?}.").to_lowercase())
}
