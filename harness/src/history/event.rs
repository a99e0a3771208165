//! The events of a history.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Content, MessageId, Publication, Setup, Wire};
use crate::fault::Fault;

/// One run of an instance's command. A restart is another process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct ProcessId(pub(crate) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct FaultId(pub(crate) u32);

/// Where a message is stored. On NATS the partition is 0 and the offset is the stream sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Position {
    pub(crate) partition: i32,
    pub(crate) offset: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Record {
    /// Since the history began.
    #[serde(rename = "us", with = "microseconds")]
    pub(crate) at: Duration,
    #[serde(flatten)]
    pub(crate) event: Event,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub(crate) enum Event {
    /// Always the first event.
    Began(Box<Setup>),
    /// Recorded before the message is sent, so that nothing about it can come earlier.
    Published(Box<Publication>),
    Placed {
        message: MessageId,
        position: Position,
    },
    /// Everything published so far is about to be deleted from the source.
    Truncated,
    Grown {
        partitions: i32,
    },
    Started {
        process: ProcessId,
        instance: String,
        group: String,
        /// Set where this group has a limit of its own.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        attempts: Option<u16>,
    },
    /// Recorded before the signal is sent.
    Signalled {
        process: ProcessId,
        signal: Signal,
    },
    Exited {
        process: ProcessId,
        status: String,
    },
    CallStarted {
        call: u64,
        process: ProcessId,
        content: Content,
        /// The scenario keeps the answer back for a while.
        held: bool,
    },
    /// Recorded before the answer is written.
    CallEnded {
        call: u64,
        answer: Answer,
    },
    /// The harness itself ran this late, up to now.
    Stalled {
        #[serde(rename = "for_us", with = "microseconds")]
        length: Duration,
    },
    FaultBegan {
        id: FaultId,
        fault: Fault,
        /// `None` aims it at every process.
        process: Option<ProcessId>,
    },
    /// The tap applied a connection fault or a request fault to this process.
    FaultFired {
        id: FaultId,
        process: ProcessId,
    },
    FaultEnded {
        id: FaultId,
    },
    /// What the tap saw on one of a process's connections.
    Wire {
        process: ProcessId,
        connection: u64,
        #[serde(flatten)]
        wire: Wire,
    },
    /// Read from the broker directly.
    Observed {
        group: String,
        state: GroupState,
    },
    /// What the dead-letter destination held at the end.
    ReadBack {
        letters: Vec<Content>,
    },
    /// Something that the scenario waited for did not happen, and its remaining steps were left out.
    GaveUp {
        reason: String,
    },
    /// The rig failed, so nothing after `trusted` can be held against the subject.
    Voided {
        reason: String,
        #[serde(rename = "trusted_us", with = "microseconds")]
        trusted: Duration,
    },
    /// The scenario turned out not to apply.
    Skipped {
        reason: String,
    },
    Ended,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Signal {
    Kill,
    Terminate,
    Pause,
    Resume,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Answer {
    Ok,
    Retryable,
    Permanent,
    /// The subject hung up before the answer.
    Abandoned,
}

/// How far a group or durable has come, according to the broker.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct GroupState {
    /// Per partition, the first offset not passed yet: Kafka's commit, or one past NATS's ack floor.
    pub(crate) next: Vec<Position>,
    /// NATS: the highest stream sequence delivered.
    pub(crate) delivered: i64,
    /// NATS: deliveries that still await an ack.
    pub(crate) awaiting_ack: u64,
}

pub(super) mod microseconds {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer};

    pub(crate) fn serialize<S: Serializer>(time: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(u64::try_from(time.as_micros()).unwrap_or(u64::MAX))
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        u64::deserialize(deserializer).map(Duration::from_micros)
    }
}
