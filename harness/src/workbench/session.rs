//! One set of brokers that many test threads share, each with a subject of its own.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU32, Ordering},
};

use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::{
    brokers::{Stack, StackOptions},
    command::{BROKER_LOGS, BuiltIn, Problem, SessionError, Slot, default_jobs, suite},
    judge::causes,
    model::{Broker, Clause, Verdict},
    report::{Terminal, Wording},
    run::{entry_of, libtest},
    runner::Runner,
    scenario::Scenario,
    subject::Subject,
};

/// Running brokers, chosen by `ACKID_BACKEND`. Dropping it stops them.
pub struct Session {
    runner: Arc<Runner>,
    scenarios: Vec<Scenario>,
    runs: AtomicU32,
    keep_logs: AtomicBool,
    runtime: Runtime,
    folder: TempDir,
}

/// What came of one subject in one scenario.
#[derive(Debug)]
#[non_exhaustive]
pub struct Judgement {
    /// The verdict.
    pub verdict: Verdict,
    /// The ids of the violated clauses, each once.
    pub violated: Vec<&'static str>,
    /// The id of the cause that its first finding names, if it names one.
    pub cause: Option<String>,
    /// The account that `ackid run` would give.
    pub text: String,
}

impl Session {
    /// Loads the suite and starts these brokers.
    pub fn start(built_in: &BuiltIn, brokers: &[Broker]) -> Result<Self, SessionError> {
        let scenarios = suite::built_in(built_in)?;
        let folder = libtest::scratch_folder()?;
        let runtime = Runtime::new().map_err(Problem::System)?;
        let options = StackOptions {
            backend: libtest::backend()?,
            attach: None,
            nodes: Default::default(),
            logs: folder.path().join(BROKER_LOGS),
            notify: Arc::new(|text| Terminal::plain().note(text)),
        };
        let runner = runtime.block_on(async { Stack::start(options, brokers).await.map(Runner::new) });
        let runner = Arc::new(runner.map_err(|error| Problem::Stack(error.to_string()))?);
        let (runs, keep_logs) = (AtomicU32::new(1), AtomicBool::new(false));
        Ok(Self { runner, scenarios, runs, keep_logs, runtime, folder })
    }

    /// How many scenarios to run at once, each from a thread of its own.
    pub fn jobs() -> usize {
        default_jobs()
    }

    /// The id of every clause that a run is judged by.
    pub fn clauses() -> impl Iterator<Item = &'static str> {
        Clause::ALL.iter().map(|clause| clause.id())
    }

    /// The id and the title of every cause that a finding can name.
    pub fn causes() -> impl Iterator<Item = (&'static str, &'static str)> {
        causes().map(|cause| (cause.id, cause.title))
    }

    /// The subject with the habits that `ackid run` finds before its first scenario, or how it does not fit its file.
    pub fn survey(&self, subject: &Subject, broker: Broker) -> Result<Subject, SessionError> {
        let logs = self.folder.path().join(self.runs.fetch_add(1, Ordering::Relaxed).to_string());
        let surveyed = self.runtime.block_on(self.runner.survey(subject, &[broker], &logs));
        Ok(surveyed.map_err(|misfit| Problem::Stack(misfit.to_string()))?)
    }

    /// Runs the scenario with this id, and blocks until it is judged.
    pub fn run(&self, subject: &Subject, id: &str) -> Result<Judgement, SessionError> {
        let scenario = self.scenarios.iter().find(|scenario| scenario.id == id);
        let scenario = scenario.ok_or_else(|| Problem::NoMatch(format!("{id:?}")))?.clone();
        let slot = Slot::new(&scenario, subject, None);
        let run = self.folder.path().join(self.runs.fetch_add(1, Ordering::Relaxed).to_string());
        let (runner, subject, folder) = (self.runner.clone(), subject.clone(), run.join(slot.folder()));
        let result =
            self.runtime.block_on(self.runtime.spawn(async move { runner.run(&scenario, &subject, &folder).await }));
        let entry = entry_of(&slot, result);
        let violated = entry.violated().iter().map(|clause| clause.id()).collect();
        let text = Wording { again: libtest::again(&[]), folder: run }.account(&entry);
        let cause = entry.roots().first().and_then(|first| Some(first.diagnosis.as_ref()?.id.clone()));
        Ok(Judgement { verdict: entry.outcome.verdict, violated, cause, text })
    }

    /// Leaves the histories and logs on disk when the session ends. For a test that failed.
    pub fn keep_logs(&self) {
        self.keep_logs.store(true, Ordering::Relaxed);
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.runtime.block_on(self.runner.stop());
        self.folder.disable_cleanup(*self.keep_logs.get_mut());
    }
}
