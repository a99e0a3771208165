//! The topics or streams that a subject reads, and the one numbering of all their partitions.

use serde::{Deserialize, Serialize};

use super::{ids::Position, several::Several};

const PARTITIONS_PER_INPUT: i32 = 1000;

/// Inputs are counted from 0, sources first. Partition `p` of input `n` has the number `1000 n + p` in a history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Inputs {
    #[serde(rename = "source")]
    pub(crate) sources: Several<String>,
    /// Where the subject forwards a failed message, to read it again later.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) retry: Vec<String>,
}

impl Inputs {
    pub(crate) fn only(source: &str) -> Self {
        Self { sources: Several(vec![source.to_owned()]), retry: Vec::new() }
    }

    pub(crate) fn number(input: usize, partition: i32) -> i32 {
        partition.saturating_add(input as i32 * PARTITIONS_PER_INPUT)
    }

    /// The input, and the partition within it.
    pub(crate) fn split(number: i32) -> (usize, i32) {
        (number.max(0) as usize / PARTITIONS_PER_INPUT as usize, number % PARTITIONS_PER_INPUT)
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        self.sources.iter().chain(&self.retry)
    }

    pub(crate) fn find(&self, name: &str) -> Option<usize> {
        self.names().position(|own| own == name)
    }

    pub(crate) fn is_retry(&self, number: i32) -> bool {
        Self::split(number).0 >= self.sources.len()
    }

    pub(crate) fn name(&self, number: i32) -> &str {
        self.names().nth(Self::split(number).0).map_or("?", String::as_str)
    }

    /// As in `payments[0]`.
    pub(crate) fn partition(&self, number: i32) -> String {
        format!("{}[{}]", self.name(number), Self::split(number).1)
    }

    /// Every partition of the sources, if each has this many.
    pub(crate) fn source_partitions(&self, each: i32) -> impl Iterator<Item = i32> + use<> {
        (0..self.sources.len()).flat_map(move |input| (0..each).map(move |partition| Self::number(input, partition)))
    }
}

impl Position {
    /// From a position within that input.
    pub(crate) fn in_input(self, input: usize) -> Self {
        Self { partition: Inputs::number(input, self.partition), ..self }
    }
}
