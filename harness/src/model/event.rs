//! The events of a history.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    content::{Content, MessageId},
    downstream::Downstream,
    expectation::Answer,
    fault::Fault,
    footprint::Footprint,
    ids::{FaultId, Position, ProcessId},
    setup::{Publication, Setup},
    wire::Wire,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Record {
    /// Since the history began.
    #[serde(rename = "us", with = "super::microseconds")]
    pub(crate) at: Duration,
    #[serde(flatten)]
    pub(crate) event: Event,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub(crate) enum Event {
    /// Always the first event.
    Began(Box<Setup>),
    /// A step of the scenario begins.
    Step {
        text: String,
    },
    /// Recorded before the message is sent, so that nothing about it can come earlier.
    Published(Box<Publication>),
    Placed {
        message: MessageId,
        position: Position,
    },
    /// Everything published so far is about to be deleted from the source.
    Truncated,
    /// The cleaner is about to remove what has no key or no body, and what a later message of its key replaces.
    Compacted,
    /// The source was deleted, and is about to be made again.
    Recreated,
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
    /// Nothing listens at the first of the addresses that the process was given.
    Misdirected {
        process: ProcessId,
    },
    /// Taken at the end of each turn of a `repeat`.
    Measured {
        process: ProcessId,
        #[serde(flatten)]
        footprint: Footprint,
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
        /// The first call of its request, if that carries several messages. That one may not say so itself.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        batch: Option<u64>,
    },
    /// Recorded before the answer is written.
    CallEnded {
        call: u64,
        answer: Answer,
        /// The HTTP status, where the subject's file has several for this answer.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        status: Option<u16>,
        /// What PostgreSQL said, where no script had asked for the failure.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        error: Option<String>,
        /// When its transaction was let go on to commit, which Ackid learns of only afterwards.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        since_us: Option<u64>,
    },
    /// The handler got a request that is neither a call nor for a stub.
    Unrouted {
        process: ProcessId,
        /// Its method and path.
        request: String,
        status: u16,
        /// The message that it is about, if it names one.
        message: Option<MessageId>,
    },
    /// The harness itself ran this late, up to now.
    Stalled {
        #[serde(rename = "for_us", with = "super::microseconds")]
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
    /// The store's `list` command showed these for the first time.
    Listed {
        messages: Vec<MessageId>,
    },
    /// The message of each row, record or entry that a downstream held at the end.
    Effects {
        downstream: Downstream,
        messages: Vec<MessageId>,
        /// When the reading began.
        since_us: u64,
    },
    /// Something that the scenario waited for did not happen, and its remaining steps were left out.
    GaveUp {
        reason: String,
    },
    /// The rig failed, so nothing after `trusted` can be held against the subject.
    Voided {
        reason: String,
        #[serde(rename = "trusted_us", with = "super::microseconds")]
        trusted: Duration,
    },
    /// The scenario turned out not to apply.
    Skipped {
        reason: String,
    },
    Ended,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Signal {
    #[strum(to_string = "SIGKILL")]
    Kill,
    #[strum(to_string = "SIGTERM")]
    Terminate,
    #[strum(to_string = "SIGSTOP")]
    Pause,
    #[strum(to_string = "SIGCONT")]
    Resume,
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
