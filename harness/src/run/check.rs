//! `ackid check`.

use std::{path::PathBuf, process::ExitCode};

use clap::Args;

use super::known_list;
use crate::{
    command::{BuiltIn, Problem, exit, saved::SavedRun, suite},
    report::Terminal,
    subject::Waivers,
};

/// The options of `ackid check`.
#[derive(Args, Debug)]
pub struct CheckOptions {
    /// The folder that `run` or `merge` wrote
    dir: PathBuf,
    /// Judge it with this file's `unsupported` and `known_failing`, in place of those that the run had
    #[arg(long, value_name = "FILE")]
    subject: Option<PathBuf>,
    /// First write the run's failures into that file's `known_failing`, and take out what has passed
    #[arg(long, requires = "subject")]
    write_known: bool,
    /// Print the findings as Markdown, for the summary of a CI job
    #[arg(long)]
    markdown: bool,
}

/// `ackid check`.
pub fn check(built_in: &BuiltIn, options: &CheckOptions) -> ExitCode {
    exit(try_check(built_in, options))
}

fn try_check(built_in: &BuiltIn, options: &CheckOptions) -> Result<u8, Problem> {
    let terminal = Terminal::plain();
    let open = |waivers: Option<&Waivers>| {
        let mut run = SavedRun::open(&options.dir)?;
        if let Some(waivers) = waivers {
            let standard = suite::built_in(built_in)?;
            let ids: Vec<_> = standard.iter().map(|one| &one.id).chain(&run.plan.suite).map(String::as_str).collect();
            waivers.known_failing.check(&ids)?;
            run.try_waivers(waivers);
        }
        Ok::<_, Problem>(run)
    };
    if let Some(file) = options.subject.as_deref().filter(|_| options.write_known) {
        let waivers = Waivers::read(file)?;
        terminal.note(&known_list::write(file, &waivers.known_failing, &open(Some(&waivers))?)?);
    }
    let run = open(options.subject.as_deref().map(Waivers::read).transpose()?.as_ref())?;
    let (report, wording) = (run.report(), run.wording());
    if options.markdown {
        terminal.print(&report.markdown(&wording));
    } else {
        report.scenarios.iter().for_each(|entry| terminal.finished(entry));
        terminal.print(&wording.ending(&report));
    }
    Ok(report.result.exit_code())
}
