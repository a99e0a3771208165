//! A violation that the search found, and what has become of it since.

use std::{path::Path, time::Duration};

use serde::Serialize;

use super::{folder::SHRUNK_HEAD, schedule::Schedule};
use crate::{
    model::{Broker, Clause},
    report::{counted, escape},
};

#[derive(Clone, Serialize)]
pub(super) struct Finding {
    pub(super) schedule: u64,
    broker: Broker,
    pub(super) clause: Clause,
    /// Since the search began.
    seconds: f64,
    steps_at_first: usize,
    pub(super) steps: usize,
    /// How many runs the shrinking took.
    pub(super) candidates: usize,
    /// Shrinking ended because nothing smaller was left to try.
    pub(super) minimal: bool,
    pub(super) replays: u32,
    pub(super) reproduced: u32,
    #[serde(skip)]
    pub(super) shrunk: Schedule,
    /// Of the latest run that showed the violation in full.
    #[serde(skip)]
    pub(super) account: String,
}

impl Finding {
    pub(super) fn new(number: u64, schedule: Schedule, clause: Clause, after: Duration) -> Self {
        Self {
            schedule: number,
            broker: schedule.broker,
            clause,
            seconds: after.as_millis() as f64 / 1000.0,
            steps_at_first: schedule.step_count(),
            steps: schedule.step_count(),
            candidates: 0,
            minimal: false,
            replays: 0,
            reproduced: 0,
            shrunk: schedule,
            account: String::new(),
        }
    }

    pub(super) fn replace(&mut self, shrunk: Schedule) {
        (self.steps, self.shrunk) = (shrunk.step_count(), shrunk);
    }

    fn reliability(&self) -> String {
        match self.replays {
            0 => "It has not been replayed, so how often it reproduces is not known.".to_owned(),
            replays => format!("It reproduces the violation in {} of {replays} runs.", self.reproduced),
        }
    }

    pub(super) fn file(&self, seed: u64) -> String {
        let Self { schedule, clause, .. } = self;
        let head = format!("{SHRUNK_HEAD} from schedule {schedule} of seed {seed}.\n# {}\n", self.reliability());
        let probe = "# After the last step Ackid heals all faults, releases all calls and publishes a probe.\n";
        head + probe + &self.shrunk.text(&format!("A schedule that led to a violation of {clause}"))
    }

    pub(super) fn in_full(&self, seed: u64, file: &Path) -> String {
        let Self { schedule, clause, steps_at_first, steps, account, .. } = self;
        let text: String =
            self.file(seed).lines().filter(|line| !line.starts_with('#')).map(|line| format!("  {line}\n")).collect();
        let unfinished = if self.minimal { "" } else { " Shrinking was cut short, so it may get smaller yet." };
        format!(
            "{account}\n{}:\n{text}\nResult {clause} was violated by schedule {schedule} of seed {seed}. \
             It was shrunk from {} to {steps}.{unfinished} {}",
            escape(&file.display().to_string()),
            counted(*steps_at_first, "step"),
            self.reliability()
        )
    }
}
