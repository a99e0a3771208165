//! Checks on the wire that a kill or a pause took effect, since a signal can miss a consumer that Ackid cannot see.

use std::time::Duration;

use super::{Halt, stage::Stage};
use crate::{
    history::{Event, ProcessId, Signal},
    judge::{Time, signal_name},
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
        let (signal, instance) = (signal_name(self.signal), &self.instance);
        let commands = if self.signal == Signal::Kill { "a `kill` command" } else { "`pause` and `resume` commands" };
        let reason = format!(
            "instance {instance} went on after {signal}, which cannot have reached the consumer; \
             if it runs in a container or under another service, give its subject file {commands} that can"
        );
        Halt::VoidSince(reason, self.ordered)
    }
}

impl Stage<'_> {
    pub(super) fn check_silences(&mut self) -> Result<(), Halt> {
        if self.silences.is_empty() {
            return Ok(());
        }
        let silences = std::mem::take(&mut self.silences);
        let traffic: Vec<_> = silences.iter().map(|silence| self.tap.last_heard(silence.process)).collect();
        let broken = self.look(|groups| {
            let facts = groups.first()?;
            let mut heard = silences.iter().zip(traffic).map(|(silence, traffic)| {
                let call = facts.records.iter().rfind(
                    |record| matches!(record.event, Event::CallStarted { process, .. } if process == silence.process),
                );
                (silence, call.map_or(traffic, |call| call.at.max(traffic)))
            });
            let late = heard.find(|(silence, at)| *at > silence.due + IN_FLIGHT + facts.stall(silence.due, facts.end));
            late.map(|(silence, _)| silence.broken())
        });
        self.silences = silences;
        broken.map_or(Ok(()), Err)
    }
}
