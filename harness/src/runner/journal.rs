//! The runner's own copy of the history, so that reading it holds nobody up.

use std::time::Duration;

use super::halt::Halt;
use crate::{
    history::Recorder,
    judge::Facts,
    model::{Event, Record, Setup, Wire},
    scenario::Window,
};

pub(crate) struct Journal<'a> {
    setup: &'a Setup,
    recorder: Recorder,
    records: Vec<Record>,
}

impl<'a> Journal<'a> {
    pub(super) fn new(setup: &'a Setup, recorder: Recorder) -> Self {
        Self { setup, recorder, records: Vec::new() }
    }

    pub(super) fn records(&mut self) -> &[Record] {
        self.records.extend(self.recorder.since(self.records.len()));
        &self.records
    }

    /// Asks a question of the history as it stands.
    pub(super) fn look<T>(&mut self, question: impl FnOnce(&[Facts]) -> T) -> T {
        question(&Facts::per_group(self.setup, self.records()))
    }

    /// The longest that any group has, by the timers that it really uses.
    pub(crate) fn longest(&mut self, length: impl Fn(&Facts) -> Duration) -> Duration {
        self.look(|groups| groups.iter().map(length).max().unwrap_or_default())
    }

    pub(super) fn length_of(&mut self, window: Window) -> Duration {
        self.longest(|facts| window.length(&facts.policy))
    }

    pub(super) fn check_scope(&self) -> Result<(), Halt> {
        let mut events = self.records.iter().map(|record| &record.event);
        match self.recorder.is_closed()
            || events.any(|event| matches!(event, Event::Wire { wire: Wire::OutOfScope { .. }, .. }))
        {
            true => Err(Halt::Void("nothing more can be judged".to_owned())),
            false => Ok(()),
        }
    }
}
