//! The first phase of an exploration: runs schedules until a violation shows that can be relied on.

use std::{path::Path, time::Duration};

use tokio::time::Instant;

use super::{
    Finding,
    folder::{FOUND, INCONCLUSIVE, discard},
    phases::Phases,
    pool::Finished,
};
use crate::{
    Verdict,
    clause::Clause,
    explore::{Generator, Schedule, Suspect, Suspects},
    outcome::Outcome,
    report::Wording,
    scenario::Scenario,
    session::{error::Problem, plan::Slot},
};

const INCONCLUSIVE_KEPT: usize = 20;

enum Run {
    First(u64, Schedule),
    Again(Suspect, Clause),
}

impl Phases<'_> {
    /// A first run goes on to its end, since what comes later in a history can excuse what came before.
    pub(super) async fn search(&mut self, generator: &Generator<'_>) -> Result<(), Problem> {
        let (mut pool, mut suspects) = (self.pool::<Run>(), Suspects::<Finding>::new());
        let (began, mut kept) = (Instant::now(), 0);
        let mut numbers = 0..self.options.schedules.unwrap_or(u64::MAX);
        while !suspects.has_a_reliable_one() && !self.summary.coverage.is_stuck() {
            while pool.has_room()
                && let Some((suspect, finding)) = suspects.next()
            {
                let (scenario, clause) = (finding.shrunk.scenario("explore/again")?, finding.clause);
                pool.start(Run::Again(suspect, clause), scenario, &self.folder.for_a_run(), Some(clause));
            }
            while pool.has_room()
                && suspects.wants_more()
                && began.elapsed() < self.options.search_for
                && let Some(number) = numbers.next()
            {
                let schedule = generator.schedule(number);
                let scenario = Scenario { random: true, ..schedule.scenario(&format!("explore/{number}"))? };
                pool.start(Run::First(number, schedule), scenario, &self.folder.for_a_run(), None);
            }
            let Some(Finished { tag, folder, outcome: Some(outcome) }) = pool.next().await else { break };
            match tag {
                Run::Again(suspect, clause) => {
                    suspects.report(suspect, outcome.violates(clause));
                    discard(&folder);
                }
                Run::First(number, schedule) => {
                    self.summary.coverage.add(&outcome);
                    self.terminal.status(&self.summary.coverage.headline());
                    if let Some(clause) = earliest_violation(&outcome) {
                        let place = format!("{FOUND}/{number}");
                        self.terminal.note(&format!("Schedule {number} violates {clause}; its logs are in {place}"));
                        self.folder.keep(&folder, &place, &self.text_of(number, &schedule))?;
                        suspects.add(self.finding(number, schedule, clause, began.elapsed(), outcome)?);
                    } else if outcome.verdict == Verdict::Inconclusive && kept < INCONCLUSIVE_KEPT {
                        kept += 1;
                        self.keep_inconclusive(number, &schedule, &folder, &outcome)?;
                    } else {
                        discard(&folder);
                    }
                }
            }
            if let Some(best) = suspects.best()
                && self.summary.finding.as_ref().is_none_or(|saved| saved.schedule != best.schedule)
            {
                self.save(best)?;
            }
        }
        pool.wind_up().await;
        Ok(())
    }

    fn text_of(&self, number: u64, schedule: &Schedule) -> String {
        schedule.text(&format!("Schedule {number} of seed {}", self.summary.seed))
    }

    fn keep_inconclusive(
        &self,
        number: u64,
        schedule: &Schedule,
        run: &Path,
        outcome: &Outcome,
    ) -> Result<(), Problem> {
        let lines = outcome.reason.iter().flat_map(|reason| reason.lines());
        let reason: String = lines.map(|line| format!("# {}\n", line.escape_debug())).collect();
        self.folder.keep(run, format!("{INCONCLUSIVE}/{number}"), &(reason + &self.text_of(number, schedule)))
    }

    fn finding(
        &self,
        number: u64,
        schedule: Schedule,
        clause: Clause,
        after: Duration,
        outcome: Outcome,
    ) -> Result<Finding, Problem> {
        let scenario = schedule.scenario(super::SHRUNK_NAME)?;
        let mut entry = Slot::new(&scenario, self.subject, None).entry(Outcome { id: scenario.id, ..outcome });
        entry.folder = format!("{FOUND}/{number}");
        let account = Wording { again: self.again.clone(), folder: self.folder.path.clone() }.account(&entry);
        Ok(Finding::new(number, schedule, clause, after, account))
    }
}

fn earliest_violation(outcome: &Outcome) -> Option<Clause> {
    outcome.violations.iter().min_by(|a, b| a.seconds().total_cmp(&b.seconds())).map(|first| first.clause)
}
