//! Runs the suite under `cargo test`, each scenario as a named test.

use std::{
    collections::HashMap,
    env,
    path::PathBuf,
    process::ExitCode,
    sync::mpsc::{self, Receiver},
    thread,
};

use libtest_mimic::{Arguments, Completion, Failed, Trial};

use super::execute::Execution;
use crate::{
    command::{BuiltIn, Plan, Problem, RunFolder, Selection, jobs_for},
    model::Nodes,
    report::{Again, Entry, Standing, Terminal, Wording, complain},
    rig::Backend,
    scenario::introduce_variants,
    subject::Subject,
};

/// What the standard test harness exits with.
const TESTS_FAILED: u8 = 101;

type TestResult = Result<Completion, Failed>;

/// The `main` of a test target that has `harness = false`.
pub fn certify(built_in: &BuiltIn, subject: &Subject) -> ExitCode {
    try_certify(built_in, subject, Arguments::from_args()).unwrap_or_else(|problem| {
        complain(&problem);
        ExitCode::from(TESTS_FAILED)
    })
}

pub(crate) fn backend() -> Result<Backend, Problem> {
    match env::var_os("ACKID_BACKEND").filter(|name| !name.is_empty()) {
        Some(name) => name.to_string_lossy().parse::<Backend>().map_err(|error| Problem::Backend(error.to_string())),
        None => Ok(Backend::default()),
    }
}

pub(crate) fn again(test: &[&str]) -> Again {
    let words = ["cargo", "test", "--workspace", "--"].iter().chain(test);
    Again { before: words.map(|word| (*word).to_owned()).collect(), after: Vec::new() }
}

fn try_certify(built_in: &BuiltIn, subject: &Subject, mut arguments: Arguments) -> Result<ExitCode, Problem> {
    let selection = Selection { slow: true, ..Selection::default() };
    let (mut scenarios, scope) = selection.apply(built_in, subject)?;
    if arguments.list {
        scenarios.sort_by(|a, b| a.id.cmp(&b.id));
    }
    // The scenarios run on one runtime, as they do for the command line; a test only waits for its result.
    let (mut trials, mut results) = (Vec::new(), HashMap::new());
    scenarios.retain(|scenario| {
        let (sender, receiver) = mpsc::channel();
        let trial = trial(&scenario.id, receiver).with_ignored_flag(scenario.slow);
        let runs = !arguments.list && !arguments.is_filtered_out(&trial) && !arguments.is_ignored(&trial);
        trials.push(trial);
        results.insert(scenario.id.clone(), sender);
        runs
    });
    if scenarios.is_empty() {
        return Ok(libtest_mimic::run(&arguments, trials).exit_code());
    }

    let backend = backend()?;
    let jobs = arguments.test_threads.map(|threads| threads.max(1));
    arguments.test_threads = Some(jobs.unwrap_or_else(|| jobs_for(subject, Nodes::One)));
    introduce_variants(&mut scenarios);
    let plan = Plan::new(subject, &scenarios, &scope, 1, again(&["--include-ignored", "--exact"]));
    let mut scratch = None;
    let path = match env::var_os("ACKID_OUT").filter(|path| !path.is_empty()) {
        Some(path) => PathBuf::from(path),
        None => scratch.insert(scratch_folder()?).path().to_owned(),
    };
    let folder = RunFolder::claim(&path, &plan)?;
    let terminal = Terminal::plain();
    let (tests, ending) = thread::scope(|scope| {
        let tests = scope.spawn(|| libtest_mimic::run(&arguments, trials));
        let wording = &folder.wording;
        // Owning the senders, it releases the waiting tests however the execution ends.
        let mut on_finish = move |entry: &Entry| drop(results[&entry.outcome.id].send(result(entry, wording)));
        let ending = Execution {
            subject,
            scenarios: &scenarios,
            plan: &plan,
            folder: &folder,
            backend,
            attach: None,
            nodes: Nodes::One,
            jobs,
            fail_fast: false,
            terminal: &terminal,
            on_finish: &mut on_finish,
        }
        .run();
        drop(on_finish);
        (tests.join(), ending)
    });
    let ending = ending?;
    folder.write_reports(&ending.report, None)?;

    // A filter may well select only skipped scenarios; a whole suite in which nothing passed certifies nothing.
    let is_whole = arguments.filter.is_none() && !arguments.ignored;
    let passed = tests.is_ok_and(|tests| !tests.has_failed()) && (!is_whole || ending.report.result.exit_code() == 0);
    if is_whole || ending.report.scenarios.iter().any(|entry| entry.standing() != Standing::Skipped) {
        terminal.note(&ending.report.summary());
    }
    if let Some(scratch) = &mut scratch {
        scratch.disable_cleanup(!passed);
    }
    if let Some(error) = ending.stack_error {
        return Err(Problem::Stack(error));
    }
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::from(TESTS_FAILED) })
}

pub(crate) fn scratch_folder() -> Result<tempfile::TempDir, Problem> {
    tempfile::TempDir::with_prefix("ackid-run-").map_err(Problem::unwritable(&env::temp_dir()))
}

fn trial(id: &str, result: Receiver<TestResult>) -> Trial {
    Trial::ignorable_test(id, move || result.recv().unwrap_or_else(|_| Err("the run ended before this test".into())))
}

fn result(entry: &Entry, wording: &Wording) -> TestResult {
    match entry.standing() {
        Standing::Passed => Ok(Completion::Completed),
        Standing::Skipped => Ok(Completion::ignored_with(entry.short_reason())),
        Standing::Known => Ok(Completion::ignored_with(format!("known failure: {}", entry.violated_ids()))),
        Standing::Inconclusive if entry.cut_short => Err(entry.short_reason().into()),
        Standing::Failed | Standing::Stale | Standing::Inconclusive => Err(wording.account(entry).into()),
    }
}
