//! The search: plays schedules until one breaks a clause, and does so in most of its runs.

use std::path::Path;

use tokio::time::Instant;

use super::{
    finding::Finding,
    folder::{FOUND, INCONCLUSIVE, VIOLATIONS, discard},
    generate::Generator,
    phases::{Phases, SHRUNK_NAME},
    pool::{Finished, Pool},
    schedule::Schedule,
    steering::Steering,
    summary::Unrepeated,
    suspects::{CHANCES, Suspects, Weight},
};
use crate::{
    command::{Problem, Slot},
    model::{Clause, Outcome, Verdict},
    report::Wording,
    scenario::Scenario,
};

const INCONCLUSIVE_KEPT: usize = 20;

enum Run {
    First(u64, Schedule),
    Again(u64, Clause),
}

type Suspect = (Finding, Outcome);

impl Phases<'_> {
    /// Whether it ended on a violation that repeats. No run is ended at a violation, since what comes later in a
    /// history can excuse what came before.
    pub(super) async fn search(&mut self, generator: &Generator<'_>) -> Result<bool, Problem> {
        let (mut pool, mut steering, began) = (self.pool(), Steering::new(generator), Instant::now());
        let usual = if self.options.soak { generator.brokers.len() as u64 } else { u64::MAX };
        let (mut starts, mut suspects) = (0..self.options.schedules.unwrap_or(usual), Suspects::default());
        let (mut kept, mut first) = (0, None);
        while !suspects.has_steady() && !self.summary.coverage.is_stuck() {
            self.try_again(&mut pool, &mut suspects)?;
            while pool.has_room()
                && began.elapsed() < self.options.search_for
                && let Some(count) = starts.next()
            {
                let (number, schedule) =
                    if self.options.soak { (count, generator.soak(count)) } else { steering.next() };
                let scenario = self.scenario(number, &schedule)?;
                pool.start(Run::First(number, schedule), scenario, &self.folder.for_a_run(), None);
            }
            let Some(Finished { tag, folder, outcome: Some(outcome) }) = pool.next().await else { break };
            let (number, schedule) = match tag {
                Run::First(number, schedule) => (number, schedule),
                Run::Again(number, clause) => {
                    discard(&folder);
                    if let Some(weight) = suspects.weigh(number, outcome.violates(clause)) {
                        self.announce(number, clause, weight);
                    }
                    continue;
                }
            };
            steering.learn(&schedule, &outcome.situations);
            self.summary.add(&outcome);
            self.terminal.status(&self.summary.coverage.headline());
            if let Some(violation) = outcome.violations.iter().min_by(|a, b| a.seconds().total_cmp(&b.seconds())) {
                self.terminal.note(&format!("Schedule {number} violates {}", violation.clause));
                let finding = Finding::new(number, schedule, violation.clause, began.elapsed());
                let finding = self.keep(finding, &outcome, &folder, &format!("{VIOLATIONS}/{number}"))?;
                if first.is_none() {
                    self.save(&finding)?;
                    first = Some((finding.clone(), outcome.clone()));
                }
                suspects.add(number, (finding, outcome));
            } else if outcome.verdict == Verdict::Inconclusive && kept < INCONCLUSIVE_KEPT {
                kept += 1;
                let reason = outcome.reason.unwrap_or_default();
                let reason: String = reason.lines().map(|line| format!("# {}\n", line.escape_debug())).collect();
                self.folder.keep(
                    &folder,
                    format!("{INCONCLUSIVE}/{number}"),
                    &(reason + &self.text(number, &schedule)),
                )?;
            } else {
                discard(&folder);
            }
        }
        pool.wind_up().await;
        let repeated = suspects.into_most_repeated();
        let has_repeated = repeated.is_some();
        if let Some((finding, outcome)) = repeated.or(first) {
            let folder = self.folder.path.join(VIOLATIONS).join(finding.schedule.to_string());
            let finding = self.keep(finding, &outcome, &folder, FOUND)?;
            self.save(&finding)?;
        }
        Ok(has_repeated)
    }

    fn try_again(&mut self, pool: &mut Pool<Run>, suspects: &mut Suspects<Suspect>) -> Result<(), Problem> {
        while let Some((Finding { schedule: number, shrunk, clause, .. }, _)) = suspects.next_to_try() {
            for _ in 0..CHANCES {
                let run = Run::Again(*number, *clause);
                pool.start(run, self.scenario(*number, shrunk)?, &self.folder.for_a_run(), None);
            }
        }
        Ok(())
    }

    fn announce(&mut self, number: u64, clause: Clause, weight: Weight) {
        let did = match weight {
            Weight::Steady => "does so again".to_owned(),
            Weight::Seldom(hits) => format!("did so again in only {hits} of {CHANCES} runs"),
            Weight::Unrepeated => {
                self.summary.unrepeated.push(Unrepeated { schedule: number, clause });
                format!("did not do so again in {CHANCES} runs")
            }
        };
        self.terminal.note(&format!("Schedule {number} {did}"));
    }

    fn scenario(&self, number: u64, schedule: &Schedule) -> Result<Scenario, Problem> {
        let repeat_for = self.options.soak.then_some(self.options.search_for);
        Ok(Scenario { random: true, repeat_for, ..schedule.scenario(&format!("explore/{number}"))? })
    }

    fn text(&self, number: u64, schedule: &Schedule) -> String {
        schedule.text(&format!("Schedule {number} of seed {}", self.summary.seed))
    }

    /// Moves the finding's run to `place`, and gives the finding its account.
    fn keep(&self, mut finding: Finding, outcome: &Outcome, run: &Path, place: &str) -> Result<Finding, Problem> {
        self.folder.keep(run, place, &self.text(finding.schedule, &finding.shrunk))?;
        let scenario = finding.shrunk.scenario(SHRUNK_NAME)?;
        let mut entry = Slot::new(&scenario, self.subject, None).entry(Outcome { id: scenario.id, ..outcome.clone() });
        entry.folder = place.to_owned();
        finding.account = Wording { again: self.again.clone(), folder: self.folder.path.clone() }.account(&entry);
        Ok(finding)
    }
}
