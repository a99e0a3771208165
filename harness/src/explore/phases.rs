//! The three phases of an exploration: the search, the shrinking and the replays.

use std::{path::Path, sync::Arc};

use tokio::time::{Instant, timeout_at};

use super::{
    finding::Finding,
    folder::{FOUND, Folder, INCONCLUSIVE, REPLAY, discard},
    generate::Generator,
    options::ExploreOptions,
    pool::{Finished, Pool},
    schedule::Schedule,
    shrink::{Candidate, Shrinker},
    summary::Summary,
};
use crate::{
    command::{Plan, Problem, RunFolder, Slot},
    model::{Outcome, Verdict},
    report::{Again, Conditions, SuiteShare, Terminal, Wording, counted},
    runner::Runner,
    scenario::Scenario,
    subject::Subject,
};

/// What `ackid run --scenarios` calls the shrunk file.
const SHRUNK_NAME: &str = "custom/shrunk";
const REPLAYS: u32 = 10;
const INCONCLUSIVE_KEPT: usize = 20;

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
    pub(super) async fn run(&mut self, generator: &Generator<'_>) -> Result<(), Problem> {
        self.search(generator).await?;
        let Some(mut finding) = self.summary.finding.clone() else { return Ok(()) };
        self.shrink(&mut finding).await?;
        self.replay(&mut finding).await
    }

    fn pool<T>(&self) -> Pool<T> {
        Pool::new(self.runner, self.subject, self.jobs)
    }

    fn save(&mut self, finding: &Finding) -> Result<(), Problem> {
        self.summary.finding = Some(finding.clone());
        self.folder.write_shrunk(&finding.file(self.summary.seed))?;
        self.folder.write_summary(self.summary)
    }

    /// Every schedule runs to its end, since what comes later in a history can excuse what came before.
    async fn search(&mut self, generator: &Generator<'_>) -> Result<(), Problem> {
        let (mut pool, began, mut kept) = (self.pool::<(u64, Schedule)>(), Instant::now(), 0);
        let mut numbers = 0..self.options.schedules.unwrap_or(u64::MAX);
        while self.summary.finding.is_none() && !self.summary.coverage.is_stuck() {
            while pool.has_room()
                && began.elapsed() < self.options.search_for
                && let Some(number) = numbers.next()
            {
                let schedule = generator.schedule(number);
                let scenario = Scenario { random: true, ..schedule.scenario(&format!("explore/{number}"))? };
                pool.start((number, schedule), scenario, &self.folder.for_a_run(), None);
            }
            let Some(Finished { tag: (number, schedule), folder, outcome: Some(outcome) }) = pool.next().await else {
                break;
            };
            self.summary.coverage.add(&outcome);
            self.terminal.status(&self.summary.coverage.headline());
            let text = schedule.text(&format!("Schedule {number} of seed {}", self.summary.seed));
            if let Some(first) = outcome.violations.iter().min_by(|a, b| a.seconds().total_cmp(&b.seconds())) {
                let (clause, steps) = (first.clause, counted(schedule.step_count(), "step"));
                self.terminal.note(&format!("Schedule {number} violates {clause}; shrinking its {steps}"));
                self.folder.keep(&folder, FOUND, &text)?;
                let account = self.account(&schedule, FOUND, outcome)?;
                self.save(&Finding::new(number, schedule, clause, began.elapsed(), account))?;
            } else if outcome.verdict == Verdict::Inconclusive && kept < INCONCLUSIVE_KEPT {
                kept += 1;
                let reason = outcome.reason.unwrap_or_default();
                let reason: String = reason.lines().map(|line| format!("# {}\n", line.escape_debug())).collect();
                self.folder.keep(&folder, Path::new(INCONCLUSIVE).join(number.to_string()), &(reason + &text))?;
            } else {
                discard(&folder);
            }
        }
        pool.wind_up().await;
        Ok(())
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
        let plan = Plan::new(
            self.subject,
            std::slice::from_ref(&scenario),
            SuiteShare::default(),
            REPLAYS,
            self.again.clone(),
        );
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

    /// The account of a run whose logs are in `place`.
    fn account(&self, schedule: &Schedule, place: &str, outcome: Outcome) -> Result<String, Problem> {
        let scenario = schedule.scenario(SHRUNK_NAME)?;
        let mut entry = Slot::new(&scenario, self.subject, None).entry(Outcome { id: scenario.id, ..outcome });
        entry.folder = place.to_owned();
        Ok(Wording { again: self.again.clone(), folder: self.folder.path.clone() }.account(&entry))
    }
}
