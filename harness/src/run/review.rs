//! `ackid check` and `ackid compare`, which read saved runs.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use crate::{
    command::{Problem, check_replaceable, exit, folder, has_texts, saved},
    report::{Scoreboard, Terminal},
};

/// `ackid check`.
pub fn check(folder: &Path, as_markdown: bool) -> ExitCode {
    exit(saved::judge_run(folder).map(|(report, wording)| {
        let terminal = Terminal::plain();
        if as_markdown {
            terminal.print(&report.markdown(&wording));
        } else {
            report.scenarios.iter().for_each(|entry| terminal.finished(entry));
            terminal.print(&wording.ending(&report));
        }
        report.result.exit_code()
    }))
}

/// `ackid compare`.
pub fn compare(folders: &[PathBuf], out: &Path) -> ExitCode {
    let compare = || {
        let reports = folders.iter().map(|folder| Ok(saved::judge_run(folder)?.0));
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
