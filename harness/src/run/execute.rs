//! Carries out a plan: starts the brokers it needs, runs its scenarios side by side, and stops everything.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::{
    runtime::Runtime,
    task::{self, JoinError, JoinSet},
};

use crate::{
    brokers::{Attach, Stack, StackOptions},
    command::{BROKER_LOGS, Plan, Problem, RunFolder, Signals, Slot, jobs_for, mark_known},
    model::{Nodes, Outcome, Verdict},
    report::{Conditions, Entry, Report, Terminal},
    rig::Backend,
    runner::Runner,
    scenario::Scenario,
    subject::Subject,
};

/// More at once would not find the machine calm.
const SECOND_TRIES: usize = 8;
const INTERRUPTED: &str = "the run was interrupted";

pub(crate) struct Execution<'a> {
    pub(crate) subject: &'a Subject,
    pub(crate) scenarios: &'a [Scenario],
    pub(crate) plan: &'a Plan,
    pub(crate) folder: &'a RunFolder,
    pub(crate) backend: Backend,
    pub(crate) attach: Option<Attach>,
    pub(crate) nodes: Nodes,
    /// How many scenarios run at once, if the user has chosen.
    pub(crate) jobs: Option<usize>,
    pub(crate) fail_fast: bool,
    pub(crate) terminal: &'a Terminal,
    /// Called once for each slot of the plan.
    pub(crate) on_finish: &'a mut dyn FnMut(&Entry),
}

pub(crate) struct Ending {
    pub(crate) report: Report,
    /// Why the brokers did not start, or how the subject does not fit its file.
    pub(crate) stack_error: Option<String>,
}

impl Execution<'_> {
    pub(crate) fn run(mut self) -> Result<Ending, Problem> {
        let runtime = Runtime::new().map_err(Problem::System)?;
        let ending = runtime.block_on(self.run_plan());
        // An interrupted start may leave a blocking task behind, such as a wait for another run's download.
        runtime.shutdown_timeout(Duration::from_secs(5));
        ending
    }

    async fn run_plan(&mut self) -> Result<Ending, Problem> {
        let began = Instant::now();
        let mut signals = Signals::watch().map_err(Problem::System)?;
        let plan = self.plan;
        let mut entries = Vec::new();
        for entry in plan.slots.iter().filter_map(Slot::skipped) {
            self.finish(entry, &mut entries);
        }
        let mut waiting: VecDeque<_> = plan.slots.iter().filter(|slot| slot.skip.is_none()).collect();
        let brokers = Vec::from_iter(waiting.iter().map(|slot| slot.broker).collect::<BTreeSet<_>>());
        let (mut stack, mut stack_error, mut stopped_because) = (None, None, INTERRUPTED.to_owned());
        if !brokers.is_empty() {
            let terminal = self.terminal.clone();
            let options = StackOptions {
                backend: self.backend,
                attach: self.attach.take(),
                nodes: self.nodes,
                logs: self.folder.path().join(BROKER_LOGS),
                notify: Arc::new(move |text| terminal.note(text)),
            };
            match signals.unless_received(Stack::start(options, &brokers)).await {
                Some(Ok(started)) => {
                    self.terminal.note(&format!("Brokers: {}", started.description()));
                    stack = Some(started.description());
                    let runner = Arc::new(Runner::new(started));
                    let logs = self.folder.path().join(BROKER_LOGS);
                    match signals.unless_received(runner.survey(self.subject, &brokers, &logs)).await {
                        Some(Ok(subject)) => {
                            stopped_because =
                                self.run_slots(&runner, &subject, &mut waiting, &mut signals, &mut entries).await.into()
                        }
                        Some(Err(misfit)) => {
                            (stopped_because, stack_error) =
                                (format!("the subject does not fit its file\n{misfit}"), Some(misfit.to_string()))
                        }
                        None => {}
                    }
                    signals.unless_received(runner.stop()).await;
                }
                Some(Err(error)) => {
                    stopped_because = format!("the brokers did not start\n{error}");
                    stack_error = Some(error.to_string());
                }
                None => {}
            }
        }
        for slot in waiting {
            self.finish(slot.cut_short(&stopped_because), &mut entries);
        }
        let conditions = Conditions { stack, seconds: Some(began.elapsed().as_millis() as f64 / 1000.0) };
        let report = plan.report(conditions, entries);
        report.scenarios.iter().filter(|entry| may_be_stale(entry)).for_each(|entry| (self.on_finish)(entry));
        Ok(Ending { report, stack_error })
    }

    /// Leaves in `waiting` the slots that did not finish, and says why there are any.
    async fn run_slots(
        &mut self,
        runner: &Arc<Runner>,
        subject: &Subject,
        waiting: &mut VecDeque<&Slot>,
        signals: &mut Signals,
        entries: &mut Vec<Entry>,
    ) -> &'static str {
        let scenarios: HashMap<_, _> = self.scenarios.iter().map(|scenario| (&scenario.id, scenario)).collect();
        let jobs = self.jobs.unwrap_or_else(|| jobs_for(subject, self.nodes));
        if jobs == 1 && self.jobs.is_none() {
            self.terminal.note("A second copy of the subject exits, as with a fixed port, so scenarios run one at a time. Pass it ${ACKID_PORT}.");
        }
        let mut tasks = JoinSet::new();
        let mut running: Vec<(task::Id, &Slot)> = Vec::new();
        let (mut put_off, mut second_tries) = (Vec::new(), SECOND_TRIES);
        let reason = loop {
            if running.is_empty() && waiting.is_empty() && !put_off.is_empty() {
                self.terminal.note("Running again what the busy machine left inconclusive");
                waiting.extend(put_off.drain(..));
                second_tries = 0;
            }
            while running.len() < jobs
                && let Some(slot) = waiting.pop_front()
            {
                let (runner, scenario, subject) = (runner.clone(), scenarios[&slot.id].clone(), subject.clone());
                let folder = self.folder.path().join(slot.folder());
                running.push((tasks.spawn(async move { runner.run(&scenario, &subject, &folder).await }).id(), slot));
            }
            self.terminal.running(&running.iter().map(|(_, slot)| slot.id.as_str()).collect::<Vec<_>>());
            let (id, result) = match signals.unless_received(tasks.join_next_with_id()).await {
                Some(Some(Ok((id, outcome)))) => (id, Ok(outcome)),
                Some(Some(Err(error))) => (error.id(), Err(error)),
                Some(None) => break "",
                None => {
                    self.terminal.note("Interrupted: stopping the subjects and the brokers.");
                    break INTERRUPTED;
                }
            };
            let index = running.iter().position(|(task, _)| *task == id).expect("every task has a slot");
            let (_, slot) = running.remove(index);
            if second_tries > 0 && result.as_ref().is_ok_and(|outcome| outcome.may_tell_in_calm) {
                second_tries -= 1;
                put_off.push(slot);
                continue;
            }
            let mut entry = entry_of(slot, result);
            mark_known(&mut entry, &self.plan.known);
            let stop = self.fail_fast && entry.fails_the_run();
            self.finish(entry, entries);
            if stop {
                break "--fail-fast stopped the run";
            }
        };
        tasks.shutdown().await;
        waiting.extend(running.into_iter().map(|(_, slot)| slot).chain(put_off));
        reason
    }

    fn finish(&mut self, entry: Entry, entries: &mut Vec<Entry>) {
        if !may_be_stale(&entry) {
            (self.on_finish)(&entry);
        }
        entries.push(entry);
    }
}

/// That shows only when the other scenarios of its pattern have ended.
fn may_be_stale(entry: &Entry) -> bool {
    entry.known_failing && entry.outcome.verdict == Verdict::Pass
}

/// A panic costs the one scenario that it happened in.
pub(crate) fn entry_of(slot: &Slot, result: Result<Outcome, JoinError>) -> Entry {
    match result {
        Ok(outcome) => slot.entry(outcome),
        Err(error) => slot.inconclusive(format!("this is a bug in Ackid, not in the subject: {error}")),
    }
}
