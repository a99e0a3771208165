//! `ackid explore`: starts the brokers, goes through the phases, and tells what came of them.

use std::{process::ExitCode, sync::Arc, time::Duration};

use tokio::runtime::Runtime;

use super::{
    coverage::Coverage,
    folder::{Folder, SHRUNK},
    generate::Generator,
    options::ExploreOptions,
    phases::Phases,
    summary::{FORMAT, Summary},
};
use crate::{
    brokers::{Stack, StackOptions},
    command::{BROKER_LOGS, Problem, RunFolder, Selection, Signals, exit, jobs_for, read_subject, run_again},
    model::Broker,
    report::{Conclusion, Terminal, escape},
    rig::Backend,
    runner::Runner,
};

/// `ackid explore`.
pub fn explore(options: &ExploreOptions, backend: Backend) -> ExitCode {
    exit(try_explore(options, backend))
}

fn try_explore(options: &ExploreOptions, backend: Backend) -> Result<u8, Problem> {
    let subject = read_subject(options.subject.as_deref())?;
    let wanted =
        |broker: &Broker| subject.brokers.contains(broker) && options.broker.is_none_or(|only| only == *broker);
    let brokers: Vec<_> = Broker::ALL.into_iter().filter(wanted).collect();
    if brokers.is_empty() {
        return Err(Problem::NothingLeft("the subject does not list that broker in `brokers`".to_owned()));
    }
    let (nodes, seed) = (options.nodes, options.seed.unwrap_or_else(|| fastrand::u32(..).into()));
    let mut folder = Folder::claim(options.out.clone().map_or_else(RunFolder::new_path, Ok)?)?;
    let coverage = Coverage::new(&brokers);
    let mut summary = Summary {
        format: FORMAT,
        subject: subject.name.clone(),
        nodes,
        seed,
        coverage,
        finding: None,
        unrepeated: Vec::new(),
        growth: Vec::new(),
        is_soak: options.soak,
    };
    folder.write_summary(&summary)?;
    let shrunk = folder.path.join(SHRUNK);
    let selection = Selection { scenarios: Some(shrunk.clone()), nodes, ..Selection::default() };
    let again = run_again(options.subject.as_deref(), &selection, backend);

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
        let explored = async {
            let surveyed = runner.survey(&subject, &brokers, &folder.path.join(BROKER_LOGS)).await;
            let mut subject = surveyed.map_err(|misfit| Problem::Stack(misfit.to_string()))?;
            runner.survey_protocols(&mut subject, &folder.path.join(BROKER_LOGS)).await;
            let subject = &subject;
            let jobs = options.jobs.map_or_else(|| jobs_for(subject, nodes), usize::from);
            let (terminal, again, folder, summary) = (&terminal, &again, &mut folder, &mut summary);
            let mut phases = Phases { options, subject, runner, jobs, terminal, again, folder, summary };
            let has_repeated = phases.search(&Generator { subject, brokers: &brokers, nodes, seed }).await?;
            phases.pursue(has_repeated).await
        };
        let ended = signals.unless_received(explored).await;
        signals.unless_received(runner.stop()).await;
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
    terminal.print(&format!("{}\n\n{text}", summary.in_full()));
    terminal.note(&format!("Saved in {}", folder.path.display()));
    Ok(result.exit_code())
}
