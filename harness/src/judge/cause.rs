//! Excuses, and what they are made of.
//!
//! A blow is something that Ackid or the broker did. A cause is a blow that reached one message. An excuse is a cause
//! that the wire shows to have brought the message back.

use crate::model::{Fault, ProcessId, Signal, Time};

#[derive(Clone, Copy)]
pub(crate) struct Blow<'h> {
    pub(crate) at: Time,
    /// `None` if it hit every process.
    pub(crate) process: Option<ProcessId>,
    pub(crate) kind: BlowKind<'h>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum BlowKind<'h> {
    Fault(&'h Fault),
    Signal(Signal),
    /// The process exited after a fault or a failed attempt.
    Exit,
    Start,
    /// The source got more partitions, or was made again.
    Growth,
    /// The broker closed a connection.
    Disconnect,
    Denial,
    /// The broker refused a settlement or a dead letter.
    Refusal,
    /// PostgreSQL failed a write with no script asking for it.
    DatabaseError,
    /// The message was published a second time.
    Twin,
    HeldCall,
    Stall,
    /// A message failed on its last attempt.
    UsedUp,
}

#[derive(Clone, Copy)]
pub(crate) struct Cause<'h> {
    /// When it reached the message.
    pub(crate) at: Time,
    pub(crate) blow: Blow<'h>,
    pub(crate) route: Route,
}

/// How a blow reached a message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Route {
    Direct,
    /// By a delay too short to break anything. It excuses timing, and no repeat.
    Slowed,
    KeptBack,
    /// By failing the commit or the dead letter that would have ended the work on it.
    FailedEnding,
    Rebalance,
    /// By a delivery to a process that had yet to learn that its partition was given away.
    StaleOwner,
    /// By a return to an earlier message of the partition.
    Rewind,
    Expiry,
    LostDelivery,
}

impl<'h> Blow<'h> {
    pub(crate) fn reaching(self, at: Time, route: Route) -> Cause<'h> {
        Cause { at, blow: self, route }
    }
}

/// It allows one repeat.
#[derive(Clone, Copy)]
pub(crate) struct Excuse<'h> {
    pub(crate) cause: Cause<'h>,
    /// When the message came back.
    pub(crate) at: Time,
}
