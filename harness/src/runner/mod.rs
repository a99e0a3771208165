//! Plays one scenario against real brokers and a real subject, and records what happens.

mod conditions;
mod controls;
mod cutoff;
mod ending;
mod endpoint;
mod family;
mod faults;
mod handler;
mod instances;
mod output;
pub(crate) mod payload;
mod process;
mod publishing;
mod silence;
mod stage;
mod stall;
mod trial;
mod waiting;

use std::{fs, io, num::NonZero, path::Path, thread};

use tokio::sync::Semaphore;

pub(crate) use self::{cutoff::Cutoff, stage::AUTHORITY_FILE};
use self::{stage::Stage, stall::StallMeter};
use crate::{
    Subject,
    history::{self, Event, Recorder, Setup},
    judge,
    outcome::{Outcome, Verdict},
    policy::Policy,
    scenario::Scenario,
    stack::{Lease, LeaseRequest, Stack, StackError},
    subject::Tls,
};

pub(crate) struct Runner {
    stack: Stack,
    /// Starting is the one busy phase of most subjects, and many at once would upset the timing of the rest.
    startups: Semaphore,
    stalls: StallMeter,
}

/// Why a scenario's steps stop before their end.
#[derive(Debug, thiserror::Error)]
enum Halt {
    /// The subject did not do what a step waited for. The ending still runs, to learn why.
    #[error("{0}")]
    GaveUp(String),
    #[error("{0}")]
    Skipped(String),
    /// The subject did not start, or the history can take no more.
    #[error("{0}")]
    Void(String),
    /// Nothing after this time can be held against the subject.
    #[error("{0}")]
    VoidSince(String, judge::Time),
    #[error(transparent)]
    Stack(#[from] StackError),
    #[error("the harness failed: {0}; check the disk space and the limit on open files")]
    Io(#[from] io::Error),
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
        let request = LeaseRequest {
            broker: scenario.broker,
            partitions: scenario.partitions,
            login: scenario.login,
            dead_letter: policy.has_destination(),
            own_broker: scenario.kills_broker(),
            source_hint: scenario.source.clone(),
            fixed: subject.deployment.names.clone(),
            logs: folder.to_owned(),
        };
        let lease = self.stack.lease(request).await?;
        let setup = setup(scenario, subject, policy, &lease);
        let outcome = self.play(scenario, subject, folder, &lease, setup, cutoff).await;
        lease.close().await;
        outcome
    }

    async fn play(
        &self,
        scenario: &Scenario,
        subject: &Subject,
        folder: &Path,
        lease: &Lease,
        setup: Setup,
        cutoff: &Cutoff,
    ) -> Result<Outcome, Halt> {
        let recorder = Recorder::create(&folder.join(history::FILE_NAME))?;
        recorder.record(Event::Began(Box::new(setup.clone())));
        let _meter = self.stalls.report_to(recorder.clone());
        let stage = Stage::new(&setup, subject, folder, lease, recorder.clone(), &self.startups, None)?;
        tokio::select! {
            () = stage.play(scenario) => {}
            () = cutoff.watch(&setup, &recorder, lease) => {}
        }
        Ok(judge::judge(&setup, &recorder.since(0)))
    }
}

fn setup(scenario: &Scenario, subject: &Subject, policy: Policy, lease: &Lease) -> Setup {
    let (own, scripted) = (&policy, &scenario.policy);
    let adapted = own.variables(scenario.broker) != scripted.variables(scenario.broker)
        || own.has_destination() != scripted.has_destination();
    Setup {
        format: history::FORMAT,
        scenario: scenario.id.clone(),
        broker: scenario.broker,
        subject: subject.name.clone(),
        source: lease.names().source.clone(),
        group: lease.names().group.clone(),
        partitions: scenario.partitions,
        policy,
        adapted,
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
