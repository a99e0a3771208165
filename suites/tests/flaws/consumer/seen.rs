//! Knows a message that was handled by its place in the broker. Only flaws have a use for that.

use std::{collections::BTreeSet, sync::Mutex};

use super::{Message, has};
use crate::catalogue::Flaw;

static PLACES: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

pub(super) fn was_handled(message: &Message) -> bool {
    place(message).is_some_and(|place| PLACES.lock().expect("no panic").contains(&place))
}

pub(super) fn note_handled(message: &Message) {
    PLACES.lock().expect("no panic").extend(place(message));
}

fn place(message: &Message) -> Option<String> {
    if has(Flaw::SeenTableWraps) {
        return Some((message.origin.parse::<u64>().ok()? % 2048).to_string());
    }
    has(Flaw::SkipsSeenPositions).then(|| message.origin.clone())
}
