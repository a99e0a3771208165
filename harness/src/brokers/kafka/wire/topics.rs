//! Tells which of a scenario's topics a request or a reply means, by name or by id.

use std::collections::HashMap;

use uuid::Uuid;

use super::{memory::Share, request::Topics};
use crate::{model::Inputs, rig::tap::Link};

/// The names of topics, as Metadata replies have told them.
pub(super) type TopicNames = HashMap<Uuid, String>;

/// One of `name` and `id` is empty, depending on the version.
pub(super) fn name_of(link: &Link, name: &str, id: Uuid) -> String {
    if name.is_empty() {
        link.scene.memo.lock::<TopicNames>().get(&id).cloned().unwrap_or_default()
    } else {
        name.to_owned()
    }
}

/// Its index, if it is a source or a retry topic.
pub(super) fn input_of(link: &Link, name: &str, id: Uuid) -> Option<usize> {
    link.config().inputs.find(&name_of(link, name, id))
}

/// What is said of the partitions of the inputs, by their numbers in a history.
pub(super) fn of_inputs<T: Copy>(link: &Link, topics: &Topics<T>) -> impl Iterator<Item = (i32, T)> {
    let inputs =
        topics.iter().filter_map(|(topic, partitions)| Some((input_of(link, &topic.name, topic.id)?, partitions)));
    inputs.flat_map(|(input, partitions)| {
        partitions.iter().map(move |&(index, value)| (Inputs::number(input, index), value))
    })
}

/// The numbers of its partitions of the inputs, or `None` while a topic of it has no name yet.
pub(super) fn numbered(link: &Link, share: &Share) -> Option<Vec<i32>> {
    let mut numbers = Vec::new();
    for (id, partitions) in share {
        let name = link.scene.memo.lock::<TopicNames>().get(id).cloned()?;
        if let Some(input) = link.config().inputs.find(&name) {
            numbers.extend(partitions.iter().map(|&index| Inputs::number(input, index)));
        }
    }
    numbers.sort_unstable();
    Some(numbers)
}
