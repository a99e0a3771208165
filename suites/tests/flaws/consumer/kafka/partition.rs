//! The topics that the consumer reads, and their partitions.

use std::sync::LazyLock;

use rdkafka::{Offset, TopicPartitionList, topic_partition_list::TopicPartitionListElem};

use crate::consumer::settings;

pub(super) static SOURCES: LazyLock<Vec<String>> = LazyLock::new(|| settings::list("SOURCE"));
pub(super) static TIERS: LazyLock<Vec<String>> = LazyLock::new(|| settings::list("RETRY"));

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Partition {
    pub(super) topic: &'static str,
    pub(super) index: i32,
}

impl Partition {
    pub(super) fn new(topic: &str, index: i32) -> Self {
        let known = SOURCES.iter().chain(&*TIERS).find(|known| *known == topic);
        Self { topic: known.unwrap_or_else(|| panic!("{topic} is none of this scenario's topics")), index }
    }

    pub(super) fn of(element: &TopicPartitionListElem) -> Self {
        Self::new(element.topic(), element.partition())
    }

    pub(super) fn is_in_tier(self) -> bool {
        TIERS.iter().any(|tier| tier == self.topic)
    }
}

pub(super) fn list_of(offsets: impl IntoIterator<Item = (Partition, Offset)>) -> TopicPartitionList {
    let offsets = offsets.into_iter().map(|(Partition { topic, index }, offset)| ((topic.to_owned(), index), offset));
    TopicPartitionList::from_topic_map(&offsets.collect()).expect("valid offsets")
}
