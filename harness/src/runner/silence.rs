//! Checks on the wire that a kill or a pause took effect, since a signal can miss a consumer that Ackid cannot see.

use std::time::Duration;

use super::{halt::Halt, venue::Venue};
use crate::{
    judge::Facts,
    model::{Event, ProcessId, Record, Signal, Time},
};

/// How long what a process sent before the signal may take to arrive.
const IN_FLIGHT: Duration = Duration::from_millis(500);

/// A process that must not be heard from.
pub(super) struct Silence {
    pub(super) instance: String,
    pub(super) process: ProcessId,
    pub(super) signal: Signal,
    /// Just before the signal was sent.
    pub(super) ordered: Time,
    /// When it should have taken effect.
    pub(super) due: Time,
}

impl Silence {
    pub(super) fn broken(&self) -> Halt {
        let (signal, instance) = (self.signal, &self.instance);
        let commands = if self.signal == Signal::Kill { "a `kill` command" } else { "`pause` and `resume` commands" };
        let reason = format!(
            "instance {instance} went on after {signal}, which cannot have reached the consumer; \
             if it runs in a container or under another service, give its subject file {commands} that can"
        );
        Halt::VoidSince(reason, self.ordered)
    }

    pub(super) fn check(&self, venue: &Venue, facts: &Facts) -> Result<(), Halt> {
        let is_own_call =
            |record: &&Record| matches!(record.event, Event::CallStarted { process, .. } if process == self.process);
        // A database may come to a statement long after it was sent.
        let called = facts.records.iter().rfind(is_own_call).filter(|_| venue.datastore.is_none()).map(|call| call.at);
        let heard = venue.taps().map(|tap| tap.last_heard(self.process)).fold(called.unwrap_or_default(), Time::max);
        if heard > self.due + IN_FLIGHT + facts.stall(self.due, facts.end) { Err(self.broken()) } else { Ok(()) }
    }
}
