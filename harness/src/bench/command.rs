//! `ackid bench`: plans the runs, has them played, and writes the results.

use std::{fs::File, path::Path, process::ExitCode, time::Duration};

use tokio::runtime::Runtime;

use super::{
    baseline::Baseline,
    cases::{cases, subjects},
    options::BenchOptions,
    page::bench_page,
    queue::{Planned, Queue},
    results::{Results, Unmeasured},
    table::table,
};
use crate::{
    command::{
        BROKER_LOGS, Problem, RunFolder, check_replaceable, check_writable, exit, folder, has_keys, has_texts,
        records_in,
    },
    history::HISTORY,
    model::Broker,
    report::{Terminal, escape},
    rig::Backend,
    runner::survey,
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

    let mut runs = Vec::new();
    // Repetitions take turns, so that a drift of the machine falls on all cases alike.
    for (broker, seed) in Broker::ALL.into_iter().flat_map(|broker| options.seeds().map(move |seed| (broker, seed))) {
        for (case, subject) in cases.iter().filter(|(case, _)| case.broker == broker) {
            let logs = format!("{broker}/{}-{}-{}", runs.len() + 1, case.profile, case.load);
            runs.push(Planned { case, subject, seed, logs });
        }
    }
    let folder = options.out.clone().map_or_else(RunFolder::new_path, Ok)?;
    let _lock = claim(&folder, runs.iter().map(|run| run.logs.clone()))?;
    let runtime = Runtime::new().map_err(Problem::System)?;
    let queue = Queue { runs, baseline: baseline.as_ref(), folder: &folder, terminal: Terminal::with_status() };
    let played = runtime.block_on(queue.play(backend, &mut results));
    runtime.shutdown_timeout(Duration::from_secs(5));
    played?;

    let own = subjects.last().filter(|_| options.baseline_subject.is_some()).map(|subject| subject.name.as_str());
    if let Some(baseline) = baseline.or_else(|| Some(Baseline::of_subject(own?, &results))) {
        compare(&baseline, own, options.max_regression, &mut results);
    }
    let terminal = Terminal::plain();
    terminal.print(&escape(&(table(&results) + &results.remarks().join("\n"))));
    folder::write_json(&folder.join(RESULTS), &results)?;
    folder::write_text(&folder.join(PAGE), &bench_page(&results))?;
    terminal.note(&format!("Saved in {}; open bench.html there for plots", folder.display()));
    Ok(results.exit_code())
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

/// Holds each case against the baseline. One that has nothing to be held against does not pass.
fn compare(baseline: &Baseline, own: Option<&str>, allowed_percent: u8, results: &mut Results) {
    let measured = results.by_case().into_iter().map(|runs| runs[0].case.clone());
    for case in measured.filter(|case| Some(&*case.subject) != own).collect::<Vec<_>>() {
        match baseline.compare(&case, results, allowed_percent) {
            Some(comparison) => results.comparisons.push(comparison),
            None => results.unmeasured.push(Unmeasured::inconclusive(&case, "the baseline has no goodput here".into())),
        }
    }
    results.regressions = results.comparisons.iter().filter(|it| it.is_regression()).map(ToString::to_string).collect();
}
