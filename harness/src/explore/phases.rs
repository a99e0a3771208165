//! What the phases of an exploration share, and the two that follow the search: the shrinking and the replays.

use std::sync::Arc;

use tokio::time::{Instant, timeout_at};

use super::{
    finding::Finding,
    folder::{Folder, REPLAY, discard},
    options::ExploreOptions,
    pool::{Finished, Pool},
    shrink::{Candidate, Shrinker},
    summary::Summary,
};
use crate::{
    command::{Plan, Problem, RunFolder, Scope, Slot},
    report::{Again, Conditions, Terminal, counted},
    runner::Runner,
    subject::Subject,
};

/// What `ackid run --scenarios` calls the shrunk file.
pub(super) const SHRUNK_NAME: &str = "custom/shrunk";
const REPLAYS: u32 = 10;

/// Any phase may be dropped at any wait. The summary and the folder then hold the best so far.
pub(super) struct Phases<'a> {
    pub(super) options: &'a ExploreOptions,
    pub(super) subject: &'a Subject,
    pub(super) runner: &'a Arc<Runner>,
    pub(super) jobs: usize,
    pub(super) terminal: &'a Terminal,
    pub(super) again: &'a Again,
    pub(super) folder: &'a mut Folder,
    pub(super) summary: &'a mut Summary,
}

impl Phases<'_> {
    /// What follows a search. A violation that did not repeat gives shrinking nothing to go by.
    pub(super) async fn pursue(&mut self, has_repeated: bool) -> Result<(), Problem> {
        let Some(mut finding) = self.summary.finding.clone() else { return Ok(()) };
        if has_repeated {
            self.terminal.note(&format!(
                "Shrinking the {} of schedule {}",
                counted(finding.steps, "step"),
                finding.schedule
            ));
            self.shrink(&mut finding).await?;
        }
        self.replay(&mut finding).await
    }

    pub(super) fn pool<T>(&self) -> Pool<T> {
        Pool::new(self.runner, self.subject, self.jobs)
    }

    pub(super) fn save(&mut self, finding: &Finding) -> Result<(), Problem> {
        self.summary.finding = Some(finding.clone());
        self.folder.write_shrunk(&finding.file(self.summary.seed))?;
        self.folder.write_summary(self.summary)
    }

    async fn shrink(&mut self, finding: &mut Finding) -> Result<(), Problem> {
        let (mut pool, deadline) = (self.pool::<Candidate>(), Instant::now() + self.options.shrink_for);
        let mut shrinker = Shrinker::new(finding.shrunk.clone(), self.subject);
        loop {
            while pool.has_room()
                && let Some((candidate, schedule)) = shrinker.next()
            {
                let scenario = schedule.scenario("explore/candidate")?;
                pool.start(candidate, scenario, &self.folder.for_a_run(), Some(finding.clause));
            }
            let next = timeout_at(deadline, pool.next()).await;
            finding.minimal = matches!(next, Ok(None));
            let Ok(Some(Finished { tag, folder, outcome })) = next else { break };
            discard(&folder);
            match outcome {
                Some(outcome) => shrinker.report(tag, outcome.violates(finding.clause)),
                None => shrinker.withdraw(tag),
            }
            finding.candidates += 1;
            if *shrinker.best() != finding.shrunk {
                finding.replace(shrinker.best().clone());
                self.save(finding)?;
                pool.cancel(|&candidate| shrinker.is_obsolete(candidate));
            }
            self.terminal.status(&format!(
                "Shrinking: {}, after {}",
                counted(finding.steps, "step"),
                counted(finding.candidates, "run")
            ));
        }
        self.save(finding)?;
        pool.wind_up().await;
        Ok(())
    }

    /// Plays the shrunk file as `ackid run --repeat` would, and leaves such a run's folder.
    async fn replay(&mut self, finding: &mut Finding) -> Result<(), Problem> {
        let scenario = finding.shrunk.scenario(SHRUNK_NAME)?;
        let plan =
            Plan::new(self.subject, std::slice::from_ref(&scenario), &Scope::default(), REPLAYS, self.again.clone());
        let run = RunFolder::claim(&self.folder.path.join(REPLAY), &plan)?;
        let (mut pool, mut slots, mut entries) = (self.pool::<&Slot>(), plan.slots.iter(), Vec::new());
        self.terminal.note(&format!("Shrunk to {}; replaying that {REPLAYS} times", counted(finding.steps, "step")));
        loop {
            while pool.has_room()
                && let Some(slot) = slots.next()
            {
                pool.start(slot, scenario.clone(), &run.path().join(slot.folder()), None);
            }
            let Some(Finished { tag: slot, outcome: Some(outcome), .. }) = pool.next().await else { break };
            let entry = slot.entry(outcome);
            finding.replays += 1;
            if entry.outcome.violates(finding.clause) {
                (finding.reproduced, finding.account) = (finding.reproduced + 1, run.wording.account(&entry));
            }
            entries.push(entry);
            self.save(finding)?;
        }
        let conditions = Conditions { stack: Some(self.runner.stack().description()), seconds: None };
        run.write_reports(&plan.report(conditions, entries), None)
    }
}
