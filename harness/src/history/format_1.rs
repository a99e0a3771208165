//! Reads histories of format 1, whose lines have no numbers.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use serde_json::{Value, json};

use super::line::Line;
use crate::model::{Departure, Event, FaultId, MessageId, ProcessId, Record, Wire};

/// A call that begins this close to the end of a history may have no end on record.
const LAST_MOMENT: Duration = Duration::from_millis(10);

/// Format 1 says whether the subject's policy differed from the scenario's, and not how.
pub(super) fn first_line(text: &[u8]) -> serde_json::Result<Line<Record>> {
    let mut line: Value = serde_json::from_slice(text)?;
    if let Some(setup) = line.as_object_mut() {
        let all = [Departure::Mode, Departure::Retries, Departure::Pace];
        let is_adapted = setup.remove("adapted") == Some(Value::Bool(true));
        setup.insert("departures".to_owned(), if is_adapted { json!(all) } else { json!([]) });
    }
    serde_json::from_value(line)
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Thing {
    Message(MessageId),
    Process(ProcessId),
    Call(u64),
    Fault(FaultId),
    Connection(u64),
    Request(u64),
    /// Of the destination, which comes before the end if there is one.
    Reading,
}

/// The index of an event whose other half is missing, which is the only sign of a lost line.
pub(super) fn first_gap(records: &[Record]) -> Option<usize> {
    let (mut known, mut unfinished) = (HashSet::new(), HashMap::new());
    for (index, record) in records.iter().enumerate() {
        let (begins, continues) = ties(&record.event);
        if let Some(thing) = continues {
            unfinished.remove(&thing);
            if !known.contains(&thing) {
                return Some(index);
            }
        }
        known.extend(begins);
        if matches!(record.event, Event::Published(_) | Event::CallStarted { held: false, .. }) {
            unfinished.extend(begins.map(|thing| (thing, index)));
        }
    }
    let end = records.last().filter(|last| last.event == Event::Ended)?.at;
    unfinished.into_values().filter(|&index| end - records[index].at > LAST_MOMENT).min()
}

/// What the event begins, and what it continues.
fn ties(event: &Event) -> (Option<Thing>, Option<Thing>) {
    match *event {
        Event::Published(ref publication) => (Some(Thing::Message(publication.message)), None),
        Event::Placed { message, .. } => (None, Some(Thing::Message(message))),
        Event::Started { process, .. } => (Some(Thing::Process(process)), None),
        Event::Began(ref setup) if !setup.policy.has_destination() => (Some(Thing::Reading), None),
        Event::ReadBack { .. } | Event::GaveUp { .. } => (Some(Thing::Reading), None),
        Event::Ended => (None, Some(Thing::Reading)),
        Event::Signalled { process, .. } | Event::Exited { process, .. } => (None, Some(Thing::Process(process))),
        Event::CallStarted { call, process, .. } => (Some(Thing::Call(call)), Some(Thing::Process(process))),
        Event::CallEnded { call, .. } => (None, Some(Thing::Call(call))),
        Event::FaultBegan { id, .. } => (Some(Thing::Fault(id)), None),
        Event::FaultFired { id, .. } | Event::FaultEnded { id } => (None, Some(Thing::Fault(id))),
        Event::Wire { process, connection, ref wire } => match *wire {
            Wire::Connected { .. } => (Some(Thing::Connection(connection)), Some(Thing::Process(process))),
            Wire::SettlementSent { request, .. } | Wire::DeadLetterSent { request, .. } => {
                (Some(Thing::Request(request)), Some(Thing::Connection(connection)))
            }
            Wire::Tampered { request } | Wire::Answered { request, .. } | Wire::Passed { request } => {
                (None, Some(Thing::Request(request)))
            }
            _ => (None, Some(Thing::Connection(connection))),
        },
        _ => (None, None),
    }
}
