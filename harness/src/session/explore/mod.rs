//! `ackid explore`: starts the brokers, goes through the phases, and tells what came of them.

mod finding;
mod folder;
mod phases;
mod pool;

use std::{process::ExitCode, sync::Arc, time::Duration};

use serde::Serialize;
use tokio::runtime::Runtime;

use self::{
    finding::Finding,
    folder::{Folder, SHRUNK},
    phases::Phases,
};
use super::{
    commands::{RunOptions, exit, subject},
    error::Problem,
    execute::jobs_for,
    folder::{BROKER_LOGS, RunFolder},
    selection::Selection,
    signals::Signals,
};
use crate::{
    Broker,
    explore::{Coverage, ExploreOptions, Generator},
    report::{Conclusion, Terminal, escape},
    runner::Runner,
    stack::{Backend, Nodes, Stack, StackOptions},
};

const FORMAT: u32 = 1;
/// What `ackid run --scenarios` calls the shrunk file.
const SHRUNK_NAME: &str = "custom/shrunk";

/// `explore.json`.
#[derive(Serialize)]
struct Summary {
    format: u32,
    subject: String,
    nodes: Nodes,
    seed: u64,
    #[serde(flatten)]
    coverage: Coverage,
    finding: Option<Finding>,
}

/// `ackid explore`.
pub fn explore(options: &ExploreOptions, backend: Backend) -> ExitCode {
    exit(try_explore(options, backend))
}

fn try_explore(options: &ExploreOptions, backend: Backend) -> Result<u8, Problem> {
    let subject = subject(options.subject.as_deref())?;
    let wanted =
        |broker: &Broker| subject.brokers.contains(broker) && options.broker.is_none_or(|only| only == *broker);
    let brokers: Vec<_> = Broker::ALL.into_iter().filter(wanted).collect();
    if brokers.is_empty() {
        return Err(Problem::NothingLeft("the subject does not list that broker in `brokers`".to_owned()));
    }
    let (nodes, seed) = (options.nodes, options.seed.unwrap_or_else(|| fastrand::u32(..).into()));
    let mut folder = Folder::claim(options.out.clone().map_or_else(RunFolder::new_path, Ok)?)?;
    let coverage = Coverage::new(&brokers);
    let mut summary = Summary { format: FORMAT, subject: subject.name.clone(), nodes, seed, coverage, finding: None };
    folder.write_summary(&summary)?;
    let shrunk = folder.path.join(SHRUNK);
    let again = RunOptions { subject: options.subject.clone(), backend, ..RunOptions::default() }.again(&Selection {
        scenarios: Some(shrunk.clone()),
        nodes,
        ..Selection::default()
    });

    let terminal = Terminal::with_status();
    terminal.note(&format!("Exploring {} with seed {seed}", subject.name));
    let runtime = Runtime::new().map_err(Problem::System)?;
    let ended = runtime.block_on(async {
        let (mut signals, notes) = (Signals::watch().map_err(Problem::System)?, terminal.clone());
        let notify = Arc::new(move |text: &str| notes.note(text));
        let stack = StackOptions { backend, attach: None, nodes, logs: folder.path.join(BROKER_LOGS), notify };
        let Some(stack) = signals.unless_received(Stack::start(stack, &brokers)).await else { return Ok(false) };
        let runner = &Arc::new(Runner::new(stack.map_err(|error| Problem::Stack(error.to_string()))?));
        terminal.note(&format!("Brokers: {}", runner.stack().description()));
        let (jobs, subject) = (options.jobs.map_or_else(|| jobs_for(&subject, nodes), usize::from), &subject);
        let (terminal, again, folder, summary) = (&terminal, &again, &mut folder, &mut summary);
        let mut phases = Phases { options, subject, runner, jobs, terminal, again, folder, summary };
        let ended = signals.unless_received(phases.run(&Generator { subject, brokers: &brokers, nodes, seed })).await;
        signals.unless_received(runner.stack().stop()).await;
        ended.transpose().map(|ended| ended.is_some())
    });
    runtime.shutdown_timeout(Duration::from_secs(5));
    terminal.end_progress();
    let doubt = if ended? { summary.coverage.doubt() } else { Some("the search was interrupted".to_owned()) };

    folder.write_summary(&summary)?;
    let (text, result) = match (&summary.finding, doubt) {
        (Some(finding), _) => (finding.in_full(seed, &shrunk), Conclusion::Failed),
        (None, Some(doubt)) => (format!("Result inconclusive: {}", escape(&doubt)), Conclusion::Inconclusive),
        (None, None) => (format!("Result no violation with seed {seed}"), Conclusion::Conformant),
    };
    terminal.print(&format!("{}\n\n{text}", summary.coverage.in_full()));
    terminal.note(&format!("Saved in {}", folder.path.display()));
    Ok(result.exit_code())
}
