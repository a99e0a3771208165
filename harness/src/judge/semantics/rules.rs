//! The questions that a log and a lease answer differently.

use std::{ops::Range, time::Duration};

use crate::{
    judge::{
        cause::Cause,
        trace::{Delivery, Message, Process, Settlement, Trace},
    },
    model::{GroupState, Position, Span, Time},
};

pub(crate) trait Rules<'h> {
    /// A message can be settled only once all before it in its partition can.
    fn settles_prefix(&self) -> bool;

    /// The subject makes a message's attempts from memory, and not one for each delivery.
    fn retries_in_process(&self) -> bool;

    /// As in `payments[0] offset 4`.
    fn place(&self, trace: &Trace, position: Position) -> String;

    /// When its last attempt failed.
    fn used_up(&self, trace: &Trace, message: &Message) -> Option<Time>;

    /// The offset before which the broker, when asked, awaits no settlement in the partition of `next`.
    fn shown_until(&self, state: &GroupState, next: Position) -> i64;

    /// Whether that proves a settlement of this message.
    fn is_settlement_shown(&self, trace: &Trace, message: &Message, observed: Time) -> bool;

    /// Whether a settlement took effect, though nothing confirmed it.
    fn is_trusted(&self, trace: &Trace, settlement: &Settlement) -> bool;

    /// Whether the broker may ask for the message again, though it showed it settled at this time.
    fn may_forget(&self, trace: &Trace, settled: Time) -> bool;

    /// Whether a process that got this delivery must have known the message to be settled.
    fn knew_of_settlement(&self, trace: &Trace, message: &Message, delivery: &Delivery, settled: Time) -> bool;

    /// Whether the broker lost a settlement in a way that leaves nothing to judge.
    fn lost_settlement(&self, trace: &Trace, message: &Message) -> bool;

    /// Called once each message's resolution is known, before any question about causes.
    fn prepare(&mut self, _trace: &Trace<'h>) {}

    /// The causes that only these semantics have. `open` lasts until the message is both resolved and settled.
    fn causes(&self, trace: &Trace<'h>, message: &Message, open: Span) -> Vec<Cause<'h>>;

    /// The indices of the attempts for which a process read the message from the source, without a delivery.
    fn rereads(&self, _trace: &Trace, _message: &Message) -> Vec<usize> {
        Vec::new()
    }

    /// What made the broker give the message up.
    fn stranding(&self, _trace: &Trace<'h>, _message: &Message<'h>) -> Option<Cause<'h>> {
        None
    }

    /// When the broker would have delivered it once more, had the last delivery that it is allowed not been the last.
    fn lease_over(&self, _trace: &Trace, _message: &Message) -> Option<Time> {
        None
    }

    /// How long the broker may take to hand on the work of a process that is gone or cut off.
    fn handover(&self, trace: &Trace) -> Duration;

    /// Whether something other than a blow on a process calls for a handover within this time.
    fn hands_over(&self, trace: &Trace, within: Range<Time>) -> bool;

    /// How long the broker may sit on a message that it has been asked for.
    fn delivery_lag(&self, trace: &Trace) -> Duration;

    /// How long the broker itself waits before it delivers an unsettled message again.
    fn lease(&self, trace: &Trace) -> Duration;

    /// Whether the process was asking the broker for work at some moment of this time.
    fn is_at_work(&self, trace: &Trace, process: &Process, span: Span) -> bool;
}
