//! What names a process, a fault and the place of a message.

use serde::{Deserialize, Serialize};

/// One run of an instance's command. A restart is another process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct ProcessId(pub(crate) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct FaultId(pub(crate) u32);

/// Where a message is stored. `Inputs` numbers the partitions. A NATS stream has one, and the offset is its sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Position {
    pub(crate) partition: i32,
    pub(crate) offset: i64,
}

/// A source that is made again counts from the start. A history adds this to its offsets for each time, to keep them apart.
const OFFSETS_PER_LIFE: i64 = 1_000_000_000_000;

impl Position {
    /// From a position in a source that was made again this many times.
    pub(crate) fn in_life(self, life: u32) -> Self {
        Self { offset: self.offset.saturating_add(OFFSETS_PER_LIFE.saturating_mul(life.into())), ..self }
    }

    pub(crate) fn next(self) -> Self {
        Self { offset: self.offset.saturating_add(1), ..self }
    }

    pub(crate) fn life(self) -> u32 {
        (self.offset / OFFSETS_PER_LIFE).try_into().unwrap_or_default()
    }

    /// As the broker has it.
    pub(crate) fn own_offset(self) -> i64 {
        self.offset % OFFSETS_PER_LIFE
    }
}
