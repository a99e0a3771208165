//! The commands of the `ackid` program. Each tells the user what it found and returns the exit code.

use std::{
    env,
    io::ErrorKind,
    path::{self, Path, PathBuf},
    process::ExitCode,
};

use tokio::runtime::Runtime;

use super::{
    BuiltIn,
    error::Problem,
    execute::{Execution, jobs_for},
    folder::{self, RunFolder},
    ownership::{self, check_replaceable, has_texts},
    plan::Plan,
    saved,
    selection::Selection,
};
use crate::{
    Broker, Subject, SubjectError,
    report::{Again, Conclusion, Scoreboard, Terminal, complain, counted, escape},
    runner::skip_reason,
    stack::{self, Attach, Backend},
    subject::Tls,
};

/// The argument with which a program starts itself as the reference consumer.
pub const REFERENCE_ARGUMENT: &str = "reference-consumer";

/// The reference consumer: this very program, started with [`REFERENCE_ARGUMENT`].
pub fn reference_subject() -> Result<Subject, SubjectError> {
    let program = env::current_exe().map(PathBuf::into_os_string).ok().or_else(|| env::args_os().next());
    let mut subject =
        Subject::command("reference", &Broker::ALL, [program.unwrap_or_default(), REFERENCE_ARGUMENT.into()])?;
    (subject.is_reference, subject.tls) = (true, Some(Tls::Supported));
    Ok(subject)
}

/// The options of `ackid run`, apart from its selection.
#[derive(Debug, Default)]
pub struct RunOptions {
    /// The subject's file. Without one, the reference consumer runs.
    pub subject: Option<PathBuf>,
    /// How to start the brokers.
    pub backend: Backend,
    /// Use the brokers of the Compose file.
    pub compose: bool,
    /// Use this Kafka.
    pub kafka: Option<String>,
    /// Use this NATS.
    pub nats: Option<String>,
    /// How many scenarios run at once.
    pub jobs: Option<usize>,
    /// The run's folder.
    pub out: Option<PathBuf>,
    /// Where a copy of the JUnit report goes.
    pub junit: Option<PathBuf>,
    /// Stop at the first failure.
    pub fail_fast: bool,
    /// How often each scenario runs.
    pub repeat: u32,
}

impl RunOptions {
    fn attach(&self) -> Option<Attach> {
        let named = self.kafka.is_some() || self.nats.is_some();
        let named = named.then(|| Attach::Brokers { kafka: self.kafka.clone(), nats: self.nats.clone() });
        self.compose.then_some(Attach::Compose).or(named)
    }

    fn check_junit(&self) -> Result<(), Problem> {
        let Some(junit) = &self.junit else { return Ok(()) };
        let whole = |path: &Path| path::absolute(path).map_err(Problem::unwritable(path));
        if let Some(out) = &self.out
            && whole(out)?.starts_with(whole(junit)?)
        {
            return Err(Problem::unwritable(junit)(ErrorKind::IsADirectory.into()));
        }
        ownership::check_writable(junit)
    }

    /// Keeps the options that bear on a verdict.
    pub(super) fn again(&self, selection: &Selection) -> Again {
        let text = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        let options = [
            ("--subject", text(&self.subject)),
            ("--scenarios", text(&selection.scenarios)),
            ("--nodes", selection.nodes.is_cluster().then(|| selection.nodes.count().to_string())),
            ("--backend", (!matches!(self.backend, Backend::Auto)).then(|| self.backend.to_string())),
            ("--kafka", self.kafka.as_deref().map(without_login)),
            ("--nats", self.nats.as_deref().map(without_login)),
        ];
        let options = options.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?])).flatten();
        let program = env::args_os().next().map_or("ackid".to_owned(), |word| word.to_string_lossy().into_owned());
        Again {
            before: vec![program, "run".to_owned()],
            after: options.chain(self.compose.then(|| "--compose".to_owned())).collect(),
        }
    }
}

/// An address goes into reports; the password or token in it must not.
fn without_login(address: &str) -> String {
    let Some((login, host)) = address.rsplit_once('@') else { return address.to_owned() };
    let scheme = login.find("://").map_or("", |end| &login[..end + 3]);
    format!("{scheme}LOGIN@{host}")
}

pub(super) fn exit(result: Result<u8, Problem>) -> ExitCode {
    ExitCode::from(result.unwrap_or_else(|problem| {
        complain(&problem);
        problem.exit_code()
    }))
}

pub(super) fn subject(file: Option<&Path>) -> Result<Subject, SubjectError> {
    file.map_or_else(reference_subject, Subject::from_file)
}

/// `ackid run`.
pub fn run(built_in: &BuiltIn, selection: &Selection, options: &RunOptions) -> ExitCode {
    exit(try_run(built_in, selection, options))
}

fn try_run(built_in: &BuiltIn, selection: &Selection, options: &RunOptions) -> Result<u8, Problem> {
    let subject = subject(options.subject.as_deref())?;
    let scenarios = selection.apply(built_in, &subject)?;
    let plan = Plan::new(&subject, &scenarios, options.repeat, options.again(selection));
    options.check_junit()?;
    let folder = RunFolder::claim(&options.out.clone().map_or_else(RunFolder::new_path, Ok)?, &plan)?;
    // An earlier report must not stand for this run if it is killed.
    options.junit.as_deref().map(|junit| folder::write_text(junit, "")).transpose()?;

    let terminal = Terminal::with_progress(plan.slots.len());
    terminal.note(&format!("Running {} against {}", counted(plan.slots.len(), "scenario"), subject.name));
    let ending = Execution {
        subject: &subject,
        scenarios: &scenarios,
        plan: &plan,
        folder: &folder,
        backend: options.backend,
        attach: options.attach(),
        nodes: selection.nodes,
        jobs: options.jobs.unwrap_or_else(|| jobs_for(&subject, selection.nodes)),
        fail_fast: options.fail_fast,
        terminal: &terminal,
        on_finish: &mut |entry| terminal.finished(entry),
    }
    .run()?;
    terminal.end_progress();

    let written = folder.write_reports(&ending.report, options.junit.as_deref());
    terminal.print(&folder.wording.ending(&ending.report));
    if let Err(problem) = written {
        complain(&problem);
        let result =
            if ending.report.result == Conclusion::Failed { Conclusion::Failed } else { Conclusion::Inconclusive };
        return Ok(result.exit_code());
    }
    terminal.note(&format!("Saved in {}; open report.html there for timelines", folder.path().display()));
    ending.stack_error.map_or(Ok(ending.report.result.exit_code()), |error| Err(Problem::Stack(error)))
}

/// `ackid list`.
pub fn list(built_in: &BuiltIn, selection: &Selection, subject_file: Option<&Path>) -> ExitCode {
    let list = || {
        let subject = subject(subject_file)?;
        let mut scenarios = selection.apply(built_in, &subject)?;
        scenarios.sort_by(|a, b| a.id.cmp(&b.id));
        let width = scenarios.iter().map(|scenario| scenario.id.chars().count()).max().unwrap_or(0);
        let terminal = Terminal::plain();
        for scenario in scenarios {
            let slow = if scenario.slow { " [slow]" } else { "" };
            let skip = skip_reason(&scenario, &subject).map(|why| format!(" [skipped: {why}]")).unwrap_or_default();
            let line = format!("{:width$}  {}{slow}{skip}", scenario.id, scenario.about.trim());
            terminal.print(&escape(&line.replace('\n', " ")));
        }
        Ok(0)
    };
    exit(list())
}

/// `ackid check`.
pub fn check(folder: &Path) -> ExitCode {
    exit(saved::judge(folder).map(|(report, wording)| {
        let terminal = Terminal::plain();
        report.scenarios.iter().for_each(|entry| terminal.finished(entry));
        terminal.print(&wording.ending(&report));
        report.result.exit_code()
    }))
}

/// `ackid compare`.
pub fn compare(folders: &[PathBuf], out: &Path) -> ExitCode {
    let compare = || {
        let reports = folders.iter().map(|folder| Ok(saved::judge(folder)?.0));
        let reports = reports.collect::<Result<Vec<_>, Problem>>()?;
        let scoreboard = Scoreboard::of(&reports);
        let (page, markdown) = (out.join("scoreboard.html"), out.join("scoreboard.md"));
        check_replaceable(&page, has_texts(&page, &["<title>Ackid scoreboard</title>"]))?;
        check_replaceable(&markdown, has_texts(&markdown, &["# Scoreboard\n", "\n## By clause\n"]))?;
        folder::write_text(&page, &scoreboard.html())?;
        folder::write_text(&markdown, &scoreboard.markdown())?;
        let terminal = Terminal::plain();
        terminal.print(&scoreboard.summary_markdown());
        terminal.note(&format!("Saved scoreboard.html and scoreboard.md in {}", out.display()));
        Ok(0)
    };
    exit(compare())
}

/// `ackid doctor`.
pub fn doctor(backend: Backend) -> ExitCode {
    exit(Runtime::new().map_err(Problem::System).map(|runtime| {
        let diagnosis = runtime.block_on(stack::diagnose(backend));
        let terminal = Terminal::plain();
        let width = diagnosis.findings.iter().map(|finding| finding.name.len()).max().unwrap_or(0);
        for finding in &diagnosis.findings {
            let label = if finding.ok { "ok" } else { "MISSING" };
            let detail = escape(finding.detail.trim_end()).replace('\n', &format!("\n{:1$}", "", width + 10));
            terminal.print(&format!("{label:7} {:width$}  {detail}", finding.name));
        }
        if diagnosis.ready {
            terminal.print(&format!("Ready to run with backend {backend}."));
            0
        } else {
            terminal.print(&format!("Not ready to run with backend {backend}: see what is missing above."));
            Conclusion::Inconclusive.exit_code()
        }
    }))
}

#[cfg(test)]
mod tests {
    use super::without_login;

    #[test]
    fn a_login_is_kept_out_of_the_command_to_run_again() {
        assert_eq!(without_login("nats://ann:p@ss@localhost:4222"), "nats://LOGIN@localhost:4222");
        assert_eq!(without_login("token@localhost"), "LOGIN@localhost");
        assert_eq!(without_login("nats://localhost:4222"), "nats://localhost:4222");
    }
}
