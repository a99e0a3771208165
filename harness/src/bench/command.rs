//! `ackid bench`: plays each run in turn, and writes the results.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    path::Path,
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use clap::ValueEnum;
use tokio::runtime::Runtime;

use super::{
    baseline::Baseline,
    options::BenchOptions,
    page::bench_page,
    profile::{Load, Profile},
    results::{Case, Results, Run, Unmeasured},
    sources::{MAX_GIBIBYTES, Sources, first_size, most_messages},
    table::table,
};
use crate::{
    brokers::{Stack, StackOptions},
    command::{
        BROKER_LOGS, Problem, RunFolder, Signals, check_replaceable, check_writable, exit, folder, has_keys, has_texts,
        records_in, reference_subject,
    },
    history::HISTORY,
    model::{Broker, Verdict},
    report::{Terminal, escape},
    rig::Backend,
    runner::{Runner, survey},
    subject::Subject,
};

const RESULTS: &str = "bench.json";
const PAGE: &str = "bench.html";

/// `ackid bench`.
pub fn bench(options: &BenchOptions, backend: Backend) -> ExitCode {
    exit(try_bench(options, backend))
}

fn try_bench(options: &BenchOptions, backend: Backend) -> Result<u8, Problem> {
    let subjects = subjects(options)?;
    let mut results = Results::new(options.settings);
    let cases = cases(options, &subjects, &mut results)?;
    let planned: Vec<_> = cases.iter().map(|(case, _)| case).collect();
    let baseline =
        options.baseline.as_deref().map(|file| Baseline::read(file, &options.settings, &planned)).transpose();
    let baseline = baseline.map_err(|error| Problem::Refused(error.into()))?;

    let mut queue = Vec::new();
    for broker in Broker::ALL {
        // Repetitions take turns, so that a drift of the machine falls on all cases alike.
        queue.extend((0..options.repeat).flat_map(|_| &cases).filter(|(case, _)| case.broker == broker));
    }
    let folder = options.out.clone().map_or_else(RunFolder::new_path, Ok)?;
    let _lock = claim(&folder, queue.iter().enumerate().map(|(index, (case, _))| logs_of(case, index)))?;
    let runtime = Runtime::new().map_err(Problem::System)?;
    let played = runtime.block_on(play(&queue, backend, &folder, &mut results));
    runtime.shutdown_timeout(Duration::from_secs(5));
    played?;

    results.regressions =
        baseline.iter().flat_map(|earlier| earlier.regressions(&results, options.max_regression)).collect();
    let terminal = Terminal::plain();
    terminal.print(&escape(&(table(&results) + &results.remarks().join("\n"))));
    folder::write_json(&folder.join(RESULTS), &results)?;
    folder::write_text(&folder.join(PAGE), &bench_page(&results))?;
    terminal.note(&format!("Saved in {}; open bench.html there for plots", folder.display()));
    Ok(results.exit_code())
}

fn logs_of(case: &Case, index: usize) -> String {
    format!("{}/{}-{}-{}", case.broker, index + 1, case.profile, case.load)
}

/// A benchmark replaces an earlier one's files as it comes to them, and no others.
fn claim(folder: &Path, runs: impl Iterator<Item = String>) -> Result<File, Problem> {
    let (lock, results, page) = (folder::lock(folder)?, folder.join(RESULTS), folder.join(PAGE));
    let has_results = has_keys(&results, &["format", "settings", "runs"]);
    check_replaceable(&results, has_results)?;
    check_replaceable(&page, has_texts(&page, &["<title>Ackid benchmark</title>"]))?;
    let runs: Vec<_> = runs.map(|logs| folder.join(logs)).collect();
    // One that was killed, or whose subject did not fit its file, has left histories and no results.
    let surveys = Broker::ALL.map(|broker| survey::folder(&folder.join(BROKER_LOGS), broker));
    let is_earlier =
        has_results || runs.iter().chain(&surveys).any(|run| has_texts(&run.join(HISTORY), &[r#""event":"began""#]));
    for place in runs.into_iter().chain([folder.join(BROKER_LOGS)]) {
        check_writable(&place.join(HISTORY))?;
        records_in(&place)?.iter().try_for_each(|record| check_replaceable(record, is_earlier))?;
    }
    Ok(lock)
}

fn subjects(options: &BenchOptions) -> Result<Vec<Subject>, Problem> {
    let subjects = match options.subjects.as_slice() {
        [] => vec![reference_subject()?],
        files => files.iter().map(Subject::from_file).collect::<Result<_, _>>()?,
    };
    if let Some(subject) = subjects.iter().find(|subject| !subject.deployment.downstreams.claims().is_empty()) {
        return Err(Problem::NothingLeft(format!(
            "a benchmark counts calls to the handler, and {:?} writes to a database, an output or a store",
            subject.name
        )));
    }
    let mut names = BTreeSet::new();
    match subjects.iter().find(|subject| !names.insert(&subject.name)) {
        Some(twin) => Err(Problem::DuplicateSubject(twin.name.clone())),
        None => Ok(subjects),
    }
}

/// Notes in `results` those that do not apply.
fn cases<'s>(
    options: &BenchOptions,
    subjects: &'s [Subject],
    results: &mut Results,
) -> Result<Vec<(Case, &'s Subject)>, Problem> {
    let can_run = |profile: &Profile| *profile != Profile::Failover || options.settings.nodes.is_cluster();
    if !options.profiles.iter().all(can_run) {
        return Err(Problem::NothingLeft("the profile `failover` needs --nodes 3".to_owned()));
    }
    let wanted =
        |profile: &&Profile| options.profiles.is_empty() && can_run(profile) || options.profiles.contains(profile);
    let profiles = Profile::value_variants().iter().filter(wanted);
    let loads = Load::value_variants().iter().filter(|&&load| options.load.is_none_or(|only| only == load));
    let mut cases = Vec::new();
    for broker in Broker::ALL.into_iter().filter(|&broker| options.broker.is_none_or(|only| only == broker)) {
        for (&load, &profile) in loads.clone().flat_map(|load| profiles.clone().map(move |profile| (load, profile))) {
            for subject in subjects.iter().filter(|subject| subject.brokers.contains(&broker)) {
                let case = Case { subject: subject.name.clone(), broker, profile, load };
                let messages = first_size(&case, &options.settings);
                if messages > most_messages(&options.settings) {
                    return Err(Problem::TooMuch(messages, MAX_GIBIBYTES));
                } else if profile.has_errors() && !subject.claims_destination() {
                    let reason = "it needs a dead-letter destination, which the subject does not claim".to_owned();
                    results.unmeasured.push(Unmeasured { case, verdict: Verdict::Skipped, reason });
                } else if (profile, load) == (Profile::Failover, Load::Rate) {
                    let reason = "nothing can be published at a fixed rate while the leader is dead".to_owned();
                    results.unmeasured.push(Unmeasured { case, verdict: Verdict::Skipped, reason });
                } else {
                    cases.push((case, subject));
                }
            }
        }
    }
    if cases.is_empty() {
        let why = "the subject does not claim that broker, or those profiles need dead letters or another load";
        return Err(Problem::NothingLeft(why.to_owned()));
    }
    Ok(cases)
}

async fn play(
    queue: &[&(Case, &Subject)],
    backend: Backend,
    folder: &Path,
    results: &mut Results,
) -> Result<(), Problem> {
    let (terminal, mut signals) = (Terminal::plain(), Signals::watch().map_err(Problem::System)?);
    let mut done = 0;
    // A stack for each broker, so that an idle Kafka takes nothing from NATS.
    for runs in queue.chunk_by(|(left, _), (right, _)| left.broker == right.broker) {
        let notify = Arc::new(|text: &str| Terminal::plain().note(text));
        let options = StackOptions {
            backend,
            attach: None,
            nodes: results.settings.nodes,
            logs: folder.join(BROKER_LOGS),
            notify,
        };
        let Some(stack) = signals.unless_received(Stack::start(options, &[runs[0].0.broker])).await else { break };
        let runner = Runner::new(stack.map_err(|error| Problem::Stack(error.to_string()))?);
        results.stack += &format!("{}{}", if done > 0 { "; " } else { "" }, runner.stack().description());
        let mut sources = Sources::new(&runner, results.settings, folder);
        let all = async {
            let mut surveyed = BTreeMap::new();
            for (case, subject) in runs {
                terminal.note(&format!("[{}/{}] {case}", done + 1, queue.len()));
                let logs = logs_of(case, done);
                if !surveyed.contains_key(&subject.name) {
                    surveyed
                        .insert(&subject.name, runner.survey(subject, &[case.broker], &folder.join(BROKER_LOGS)).await);
                }
                match &surveyed[&subject.name] {
                    Err(misfit) => return Err(Problem::Stack(misfit.to_string())),
                    Ok(subject) if case.load == Load::Backlog && subject.habits(case.broker).starts_at_latest => {
                        let reason =
                            "the subject starts at the latest message, and so passes a backlog over".to_owned();
                        results.unmeasured.push(Unmeasured { case: case.clone(), verdict: Verdict::Skipped, reason });
                    }
                    Ok(subject) => match sources.run(case, subject, &logs).await {
                        Ok(run) => results.runs.push(Run { folder: logs, ..run }),
                        Err(reason) => results.unmeasured.push(inconclusive(case, reason)),
                    },
                }
                done += 1;
            }
            Ok(())
        };
        let finished = signals.unless_received(all).await;
        signals.unless_received(runner.stop()).await;
        if finished.transpose()?.is_none() {
            break;
        }
    }
    results
        .unmeasured
        .extend(queue[done..].iter().map(|(case, _)| inconclusive(case, "the run was interrupted".into())));
    Ok(())
}

fn inconclusive(case: &Case, reason: String) -> Unmeasured {
    Unmeasured { case: case.clone(), verdict: Verdict::Inconclusive, reason }
}
