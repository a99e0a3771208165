//! What a history tells only after the events that it bears on, and so is read first.

use std::collections::{HashMap, HashSet};

use super::{message::Message, sorted::Trace};
use crate::model::{Answer, Event, MessageId, NEVER, Position, Record, Setup, Time, Wire};

#[derive(Default)]
pub(super) struct Hindsight {
    /// By the request that wrote each.
    pub(super) forwards: HashMap<u64, Position>,
    pub(super) collateral_calls: HashSet<u64>,
    /// The first call of each.
    pub(super) batches: HashSet<u64>,
}

impl Hindsight {
    pub(super) fn of(setup: &Setup, records: &[Record]) -> Self {
        let mut found = Self::default();
        for record in
            records.iter().take_while(|_| setup.batches || !setup.claims.is_empty() || !setup.inputs.retry.is_empty())
        {
            match record.event {
                Event::Wire { wire: Wire::ForwardPlaced { request, position }, .. } => {
                    _ = found.forwards.insert(request, position)
                }
                Event::CallEnded { call, answer: Answer::Collateral, .. } => _ = found.collateral_calls.insert(call),
                Event::CallStarted { batch: Some(first), .. } => _ = found.batches.insert(first),
                _ => {}
            }
        }
        found
    }
}

/// A subject can act on a message before its publisher learns the offset, so positions are read first.
pub(super) fn placed_messages(records: &[Record]) -> (Vec<Message<'_>>, Time) {
    let mut published = HashMap::new();
    let mut placed = Vec::new();
    for record in records {
        match &record.event {
            Event::Published(publication) => _ = published.insert(publication.message, (&**publication, record.at)),
            Event::Placed { message, position } => placed.extend(published.remove(message).map(|own| (*position, own))),
            _ => {}
        }
    }
    placed.sort_by_key(|(position, _)| *position);
    let messages = placed.into_iter().map(|(position, (publication, at))| Message::new(publication, at, position));
    (messages.collect(), published.into_values().map(|(_, at)| at).min().unwrap_or(NEVER))
}

/// A twin's deliveries bring its original to the subject again.
pub(super) fn pair_twins(trace: &mut Trace, index_of: impl Fn(MessageId) -> Option<usize>) {
    for twin in 0..trace.messages.len() {
        let Some(original) = trace.messages[twin].publication.twin_of.and_then(&index_of) else { continue };
        let deliveries = trace.messages[twin].deliveries.iter().map(|delivery| delivery.at).collect();
        (trace.messages[original].has_twin, trace.messages[original].twin_deliveries) = (true, deliveries);
    }
}
