//! `ackid run`.

use std::{
    collections::BTreeMap,
    io::ErrorKind,
    path::{self, Path, PathBuf},
    process::ExitCode,
};

use super::execute::Execution;
use crate::{
    brokers::Attach,
    command::{BuiltIn, Plan, Problem, RunFolder, Selection, exit, folder, ownership, read_subject, run_again},
    model::Broker,
    report::{Again, Conclusion, Terminal, complain, counted},
    rig::Backend,
};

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
        let addresses = [(Broker::Kafka, &self.kafka), (Broker::Nats, &self.nats)].into_iter();
        let addresses: BTreeMap<_, _> = addresses.filter_map(|(broker, own)| Some((broker, own.clone()?))).collect();
        let named = (!addresses.is_empty()).then_some(Attach::Brokers(addresses));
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
    fn again(&self, selection: &Selection) -> Again {
        let mut again = run_again(self.subject.as_deref(), selection, self.backend);
        for (flag, address) in [("--kafka", &self.kafka), ("--nats", &self.nats)] {
            again.after.extend(address.iter().flat_map(|address| [flag.to_owned(), without_login(address)]));
        }
        again.after.extend(self.compose.then(|| "--compose".to_owned()));
        again
    }
}

/// An address goes into reports; the password or token in it must not.
fn without_login(address: &str) -> String {
    let Some((login, host)) = address.rsplit_once('@') else { return address.to_owned() };
    let scheme = login.find("://").map_or("", |end| &login[..end + 3]);
    format!("{scheme}LOGIN@{host}")
}

/// `ackid run`.
pub fn run(built_in: &BuiltIn, selection: &Selection, options: &RunOptions) -> ExitCode {
    exit(try_run(built_in, selection, options))
}

fn try_run(built_in: &BuiltIn, selection: &Selection, options: &RunOptions) -> Result<u8, Problem> {
    let subject = read_subject(options.subject.as_deref())?;
    let (scenarios, scope) = selection.apply(built_in, &subject)?;
    let plan = Plan::new(&subject, &scenarios, &scope, options.repeat, options.again(selection));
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
        jobs: options.jobs,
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
