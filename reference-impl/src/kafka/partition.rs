//! A partition's name, among those of several topics.

use std::fmt;
use std::sync::Arc;

use rdkafka::TopicPartitionList;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Partition {
    pub(super) topic: Arc<str>,
    pub(super) number: i32,
}

impl Partition {
    pub(super) fn new(topic: &str, number: i32) -> Self {
        Self { topic: topic.into(), number }
    }

    pub(super) fn all_of(list: &TopicPartitionList) -> Vec<Self> {
        list.elements().iter().map(|element| Self::new(element.topic(), element.partition())).collect()
    }
}

impl fmt::Debug for Partition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.topic, self.number)
    }
}

pub(super) fn list<'a>(partitions: impl IntoIterator<Item = &'a Partition>) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for Partition { topic, number } in partitions {
        list.add_partition(topic, *number);
    }
    list
}

/// A value for each partition. It can be searched by a fetched message's topic without copying that name.
pub(super) struct ByPartition<T> {
    topics: foldhash::HashMap<Arc<str>, foldhash::HashMap<i32, T>>,
    len: usize,
}

impl<T> Default for ByPartition<T> {
    fn default() -> Self {
        Self { topics: foldhash::HashMap::default(), len: 0 }
    }
}

impl<T> ByPartition<T> {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn get_mut(&mut self, topic: &str, number: i32) -> Option<&mut T> {
        self.topics.get_mut(topic)?.get_mut(&number)
    }

    pub(super) fn insert(&mut self, partition: &Partition, value: T) -> Option<T> {
        let earlier = self.topics.entry(Arc::clone(&partition.topic)).or_default().insert(partition.number, value);
        self.len += usize::from(earlier.is_none());
        earlier
    }

    pub(super) fn remove(&mut self, partition: &Partition) -> Option<T> {
        let removed = self.topics.get_mut(&partition.topic)?.remove(&partition.number)?;
        self.len -= 1;
        Some(removed)
    }

    pub(super) fn values(&self) -> impl Iterator<Item = &T> {
        self.topics.values().flat_map(|numbers| numbers.values())
    }

    pub(super) fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.topics.values_mut().flat_map(|numbers| numbers.values_mut())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_number_in_two_topics_is_two_partitions() {
        let (orders, refunds) = (Partition::new("orders", 0), Partition::new("refunds", 0));
        let mut values = ByPartition::default();
        let earlier = [values.insert(&orders, 'a'), values.insert(&refunds, 'b'), values.insert(&refunds, 'c')];
        assert_eq!((earlier, values.len()), ([None, None, Some('b')], 2));
        assert_eq!([values.remove(&orders), values.remove(&orders)], [Some('a'), None]);
        assert_eq!((values.get_mut("refunds", 0).copied(), values.len()), (Some('c'), 1));
    }
}
