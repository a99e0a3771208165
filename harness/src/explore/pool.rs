//! Runs schedules side by side, each in a folder of its own.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use tokio::task::{self, JoinSet};

use crate::{
    model::{Broker, Clause, Outcome, Verdict},
    runner::{Cutoff, Runner},
    scenario::Scenario,
    subject::Subject,
};

/// Dropping it ends its runs at once, and leaves their bookings to the stack.
pub(super) struct Pool<T> {
    runner: Arc<Runner>,
    subject: Arc<Subject>,
    jobs: usize,
    tasks: JoinSet<Outcome>,
    running: HashMap<task::Id, Running<T>>,
}

struct Running<T> {
    tag: T,
    broker: Broker,
    folder: PathBuf,
    cutoff: Cutoff,
}

pub(super) struct Finished<T> {
    pub(super) tag: T,
    pub(super) folder: PathBuf,
    /// `None` if it was cancelled.
    pub(super) outcome: Option<Outcome>,
}

impl<T> Pool<T> {
    pub(super) fn new(runner: &Arc<Runner>, subject: &Subject, jobs: usize) -> Self {
        let (runner, subject) = (runner.clone(), Arc::new(subject.clone()));
        Self { runner, subject, jobs, tasks: JoinSet::new(), running: HashMap::new() }
    }

    pub(super) fn has_room(&self) -> bool {
        self.running.len() < self.jobs
    }

    /// With a clause, the run ends as soon as that is violated.
    pub(super) fn start(&mut self, tag: T, scenario: Scenario, folder: &Path, until: Option<Clause>) {
        let (runner, subject, broker) = (self.runner.clone(), self.subject.clone(), scenario.broker);
        let running =
            Running { tag, broker, folder: folder.to_owned(), cutoff: Cutoff { at: until, ..Cutoff::default() } };
        let (folder, cutoff) = (running.folder.clone(), running.cutoff.clone());
        let task = self.tasks.spawn(async move { runner.run_until(&scenario, &subject, &folder, &cutoff).await });
        self.running.insert(task.id(), running);
    }

    /// `None` when nothing is running.
    pub(super) async fn next(&mut self) -> Option<Finished<T>> {
        let ended = self.tasks.join_next_with_id().await?;
        let id = ended.as_ref().map_or_else(|error| error.id(), |(id, _)| *id);
        let Running { tag, broker, folder, cutoff } = self.running.remove(&id)?;
        let outcome = ended.map(|(_, outcome)| outcome).unwrap_or_else(|error| {
            let reason = format!("this is a bug in Ackid, not in the subject: {error}");
            Outcome::unjudged("", broker, Verdict::Inconclusive, reason)
        });
        Some(Finished { tag, folder, outcome: (!cutoff.cancel.is_cancelled()).then_some(outcome) })
    }

    pub(super) fn cancel(&self, goes: impl Fn(&T) -> bool) {
        self.running.values().filter(|run| goes(&run.tag)).for_each(|run| run.cutoff.cancel.cancel());
    }

    pub(super) async fn wind_up(mut self) {
        self.cancel(|_| true);
        while self.next().await.is_some() {}
    }
}
