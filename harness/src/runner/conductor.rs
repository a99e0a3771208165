//! Gives each scenario its booking, plays it, and has its history judged.

use std::{fs, num::NonZero, path::Path, thread};

use tokio::sync::Semaphore;

use super::{cutoff::Cutoff, halt::Halt, stage::Stage, stall::StallMeter, steps::play, venue::Venue};
use crate::{
    brokers::{Booking, BookingRequest, Stack},
    judge::judge,
    model::{HISTORY_FORMAT, Outcome, Policy, Setup, Verdict},
    rig::StackError,
    scenario::Scenario,
    subject::{Subject, Tls},
};

pub(crate) struct Runner {
    stack: Stack,
    /// Starting is the one busy phase of most subjects, and many at once would upset the timing of the rest.
    startups: Semaphore,
    stalls: StallMeter,
}

pub(crate) fn skip_reason(scenario: &Scenario, subject: &Subject) -> Option<String> {
    scenario.fit(subject).err()
}

impl Runner {
    pub(crate) fn new(stack: Stack) -> Self {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        Self { stack, startups: Semaphore::new(cores), stalls: StallMeter::default() }
    }

    pub(crate) fn stack(&self) -> &Stack {
        &self.stack
    }

    pub(crate) async fn run(&self, scenario: &Scenario, subject: &Subject, folder: &Path) -> Outcome {
        self.run_until(scenario, subject, folder, &Cutoff::default()).await
    }

    pub(crate) async fn run_until(
        &self,
        scenario: &Scenario,
        subject: &Subject,
        folder: &Path,
        cutoff: &Cutoff,
    ) -> Outcome {
        self.try_run(scenario, subject, folder, cutoff).await.unwrap_or_else(|halt| {
            let skipped = matches!(halt, Halt::Skipped(_) | Halt::Stack(StackError::Unsupported(_)));
            let verdict = if skipped { Verdict::Skipped } else { Verdict::Inconclusive };
            Outcome::unjudged(&scenario.id, scenario.broker, verdict, halt.to_string())
        })
    }

    async fn try_run(
        &self,
        scenario: &Scenario,
        subject: &Subject,
        folder: &Path,
        cutoff: &Cutoff,
    ) -> Result<Outcome, Halt> {
        let policy = scenario.fit(subject).map_err(Halt::Skipped)?;
        fs::create_dir_all(folder)?;
        let request = BookingRequest {
            broker: scenario.broker,
            partitions: scenario.partitions,
            login: scenario.login,
            dead_letter: policy.has_destination(),
            own_broker: scenario.kills_broker(),
            source_hint: scenario.source.clone(),
            fixed: subject.deployment.names.clone(),
            logs: folder.to_owned(),
        };
        let booking = self.stack.book(request).await?;
        let setup = setup(scenario, subject, policy, &booking);
        let outcome = async {
            let venue = Venue::open(&setup, subject, &booking, folder, None)?;
            let recorder = venue.recorder.clone();
            let _meter = self.stalls.report_to(recorder.clone());
            tokio::select! {
                () = play(self.stage(venue), scenario) => {}
                () = cutoff.watch(&setup, &recorder, &booking) => {}
            }
            Ok(judge(&setup, &recorder.since(0)))
        };
        let outcome = outcome.await;
        booking.close().await;
        outcome
    }

    pub(crate) fn stage<'a>(&'a self, venue: Venue<'a>) -> Stage<'a> {
        Stage::new(venue, &self.startups)
    }
}

fn setup(scenario: &Scenario, subject: &Subject, policy: Policy, booking: &Booking) -> Setup {
    Setup {
        format: HISTORY_FORMAT,
        scenario: scenario.id.clone(),
        broker: scenario.broker,
        subject: subject.name.clone(),
        source: booking.names().source.clone(),
        group: booking.names().group.clone(),
        partitions: scenario.partitions,
        departures: policy.departures(&scenario.policy, scenario.broker),
        policy,
        timeouts: subject.timeouts,
        targets: scenario.clauses.clone(),
        waived: subject.unsupported.clone(),
        expectations: scenario.expectations.clone(),
        supervised: subject.deployment.supervised,
        tls: scenario.tls || subject.tls == Some(Tls::Required),
        random: scenario.random,
        headers: subject.deployment.message.headers.clone(),
    }
}
