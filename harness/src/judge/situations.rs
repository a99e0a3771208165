//! Finds the states in which each fault and each signal met the messages.

use std::collections::BTreeSet;

use super::{facts::Facts, trace::Message};
use crate::model::{MessageState, Signal, Situation, Time};

/// The faults that fired and the signals that were sent, without their parameters, each with its first moment.
pub(super) fn faults_in_effect(facts: &Facts) -> Vec<(String, Time)> {
    let fired = facts.faults.iter().filter_map(|injected| Some((injected.fault.kind(), *injected.fired.first()?)));
    let signals = facts.processes.values().flat_map(|process| &process.signals);
    let signals = signals.filter(|(_, signal)| *signal != Signal::Resume);
    fired.chain(signals.map(|(at, signal)| (signal.to_string(), *at))).collect()
}

pub(super) fn situations(facts: &Facts) -> BTreeSet<Situation> {
    let pairs = faults_in_effect(facts).into_iter().flat_map(|(fault, at)| {
        let states: BTreeSet<_> = facts.messages.iter().filter_map(|message| state_at(message, at)).collect();
        states.into_iter().map(move |state| Situation { fault: fault.clone(), state })
    });
    pairs.collect()
}

/// `None` before its first delivery.
fn state_at(message: &Message, at: Time) -> Option<MessageState> {
    let by_then = |time: Option<Time>| time.is_some_and(|time| time < at);
    Some(match message.attempts.iter().rfind(|attempt| attempt.started < at) {
        _ if by_then(message.settled) => MessageState::Settled,
        Some(attempt) if attempt.ended > at => MessageState::InCall,
        _ if by_then(message.resolved) => MessageState::Resolved,
        _ if by_then(message.failed()) => MessageState::Failed,
        Some(_) => MessageState::AwaitingRetry,
        None if message.deliveries_by(at) > 0 => MessageState::Buffered,
        None => return None,
    })
}
