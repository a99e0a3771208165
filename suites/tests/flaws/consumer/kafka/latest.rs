//! Starts a new group at the end of the log.

use std::thread;

use rdkafka::{Offset, TopicPartitionList, consumer::Consumer as _, error::KafkaResult};

use super::{
    Consumer,
    commits::Commits,
    partition::{Partition, list_of},
};
use crate::consumer::{PAUSE, is_stopping, settings};

/// Commits the end of each partition that has no commit yet. The next owner would otherwise look for the end anew,
/// and skip what has been published since.
pub(super) fn pin(consumer: &Consumer, assigned: &TopicPartitionList, commits: &mut Commits) {
    while !is_stopping() && assigned.count() > 0 {
        match ends_of_uncommitted(consumer, assigned) {
            Ok(ends) => return start_at(&ends, consumer, assigned, commits),
            Err(error) => eprintln!("looking for the end: {error}"),
        }
        thread::sleep(PAUSE);
    }
}

fn ends_of_uncommitted(consumer: &Consumer, assigned: &TopicPartitionList) -> KafkaResult<TopicPartitionList> {
    let committed = consumer.committed_offsets(assigned.clone(), settings::io_timeout())?;
    let elements = committed.elements();
    elements.iter().try_for_each(|element| element.error())?;
    // A partition that was added after the group began holds nothing old, and is read from its start.
    let is_new_group = elements.iter().all(|element| element.offset() == Offset::Invalid);
    if !is_new_group {
        return Ok(TopicPartitionList::new());
    }
    let wanted = list_of(elements.iter().map(|element| (Partition::of(element), Offset::End)));
    let ends = consumer.offsets_for_times(wanted, settings::io_timeout())?;
    ends.elements().iter().try_for_each(|element| element.error())?;
    Ok(ends)
}

fn start_at(ends: &TopicPartitionList, consumer: &Consumer, assigned: &TopicPartitionList, commits: &mut Commits) {
    for end in ends.elements() {
        let mut element = assigned.find_partition(end.topic(), end.partition()).expect("an assigned partition");
        element.set_offset(end.offset()).expect("a valid offset");
        commits.mark(Partition::of(&end), end.offset().to_raw().expect("a plain offset"));
    }
    commits.send(consumer);
}
