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
