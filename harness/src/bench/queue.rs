//! Plays a benchmark's runs one after another, broker by broker.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use super::{
    baseline::Baseline,
    capacity::{capacity, probe, rate_for},
    case::Case,
    options::Settings,
    profile::{Load, Profile},
    results::{Results, Run, Unmeasured},
    sources::Sources,
    trial::Turn,
};
use crate::{
    brokers::{Stack, StackOptions},
    command::{BROKER_LOGS, Problem, Signals},
    model::Verdict,
    report::Terminal,
    rig::Backend,
    runner::Runner,
    subject::Subject,
};

pub(super) struct Planned<'a> {
    pub(super) case: &'a Case,
    pub(super) subject: &'a Subject,
    pub(super) seed: u64,
    /// Its folder, within the benchmark's.
    pub(super) logs: String,
}

pub(super) struct Queue<'a> {
    pub(super) runs: Vec<Planned<'a>>,
    pub(super) baseline: Option<&'a Baseline>,
    pub(super) folder: &'a Path,
    pub(super) terminal: Terminal,
}

impl Queue<'_> {
    pub(super) async fn play(self, backend: Backend, results: &mut Results) -> Result<(), Problem> {
        let (mut signals, mut done) = (Signals::watch().map_err(Problem::System)?, 0);
        // A stack for each broker, so that an idle Kafka takes nothing from NATS.
        for runs in self.runs.chunk_by(|left, right| left.case.broker == right.case.broker) {
            let terminal = self.terminal.clone();
            let notify = Arc::new(move |text: &str| terminal.note(text));
            let (nodes, logs) = (results.settings.nodes, self.folder.join(BROKER_LOGS));
            let options = StackOptions { backend, attach: None, nodes, logs, notify };
            let brokers = [runs[0].case.broker];
            let Some(stack) = signals.unless_received(Stack::start(options, &brokers)).await else { break };
            let runner = Runner::new(stack.map_err(|error| Problem::Stack(error.to_string()))?);
            results.stack += &format!("{}{}", if done > 0 { "; " } else { "" }, runner.stack().description());
            let finished = signals.unless_received(self.play_on(&runner, runs, &mut done, results)).await;
            signals.unless_received(runner.stop()).await;
            if finished.transpose()?.is_none() {
                break;
            }
        }
        let interrupted = |run: &Planned| Unmeasured::inconclusive(run.case, "the run was interrupted".into());
        results.unmeasured.extend(self.runs[done..].iter().map(interrupted));
        self.terminal.end_progress();
        Ok(())
    }

    async fn play_on(
        &self,
        runner: &Runner,
        runs: &[Planned<'_>],
        done: &mut usize,
        results: &mut Results,
    ) -> Result<(), Problem> {
        let (broker, terminal, mut surveyed) = (runs[0].case.broker, &self.terminal, BTreeMap::new());
        for Planned { subject, .. } in runs {
            if !surveyed.contains_key(&subject.name) {
                let found = runner.survey(subject, &[broker], &self.folder.join(BROKER_LOGS)).await;
                surveyed.insert(&subject.name, found.map_err(|misfit| Problem::Stack(misfit.to_string()))?);
            }
        }
        let (mut sources, mut settings) = (Sources::new(runner, self.folder), results.settings);
        settings.rate = settings.rate.or_else(|| self.baseline?.rate(broker));
        for Planned { case, subject, seed, logs } in runs {
            let (subject, folder) = (&surveyed[&subject.name], &self.folder.join(logs));
            let turn = Turn { case, subject, settings, seed: *seed, is_probe: false, folder, terminal };
            let progress = format!("[{}/{}] {case}", *done + 1, self.runs.len());
            let measured = async {
                if case.load == Load::Rate && settings.rate.is_none() {
                    settings.rate = Some(choose_rate(&mut sources, turn, surveyed.values()).await?);
                }
                terminal.note(&progress);
                sources.run(Turn { settings, ..turn }).await
            };
            if case.load == Load::Backlog && subject.habits(broker).starts_at_latest {
                let reason = "the subject starts at the latest message, and so passes a backlog over".to_owned();
                results.unmeasured.push(Unmeasured { case: Case::clone(case), verdict: Verdict::Skipped, reason });
            } else {
                match measured.await {
                    Ok(run) => results.runs.push(Run { folder: logs.clone(), ..run }),
                    Err(reason) => results.unmeasured.push(Unmeasured::inconclusive(case, reason)),
                }
            }
            *done += 1;
        }
        Ok(())
    }
}

/// One for all the subjects, or their figures would not compare. The probes use the folder of the run that follows.
async fn choose_rate(
    sources: &mut Sources<'_>,
    next: Turn<'_>,
    subjects: impl Iterator<Item = &Subject>,
) -> Result<u32, String> {
    let mut lowest = Settings::HIGHEST_RATE;
    for subject in subjects {
        let case = &Case { subject: subject.name.clone(), profile: Profile::Clean, ..*next.case };
        let run = sources.run(Turn { case, subject, settings: probe(next.settings), is_probe: true, ..next }).await?;
        let (capacity, bound) = (capacity(&run), if run.queued { "about" } else { "at least" });
        next.terminal.note(&format!("{} handles {bound} {capacity:.0} messages a second", subject.name));
        lowest = lowest.min(rate_for(capacity));
    }
    next.terminal.note(&format!("The rate on {} is {lowest} a second; --rate sets another", next.case.broker));
    Ok(lowest)
}
