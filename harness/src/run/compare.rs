//! `ackid compare`.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use crate::{
    command::{Problem, check_replaceable, exit, folder, has_texts, saved::SavedRun},
    report::{Scoreboard, Terminal},
};

#[derive(Debug, thiserror::Error)]
#[error("--fail-on-new takes two runs, the earlier one first, and was given {0}")]
struct NotTwo(usize);

/// `ackid compare`.
pub fn compare(folders: &[PathBuf], out: &Path, fail_on_new: bool) -> ExitCode {
    exit(try_compare(folders, out, fail_on_new))
}

fn try_compare(folders: &[PathBuf], out: &Path, fail_on_new: bool) -> Result<u8, Problem> {
    if fail_on_new && folders.len() != 2 {
        return Err(Problem::Refused(NotTwo(folders.len()).into()));
    }
    let runs = folders.iter().map(|folder| Ok((folder.display().to_string(), SavedRun::open(folder)?.report())));
    let runs = runs.collect::<Result<Vec<_>, Problem>>()?;
    let scoreboard = Scoreboard::of(&runs);
    let (page, markdown) = (out.join("scoreboard.html"), out.join("scoreboard.md"));
    check_replaceable(&page, has_texts(&page, &["<title>Ackid scoreboard</title>"]))?;
    check_replaceable(&markdown, has_texts(&markdown, &["# Scoreboard\n", "\n## By clause\n"]))?;
    folder::write_text(&page, &scoreboard.html())?;
    folder::write_text(&markdown, &scoreboard.markdown())?;
    let terminal = Terminal::plain();
    terminal.print(&scoreboard.summary_markdown());
    terminal.note(&format!("Saved scoreboard.html and scoreboard.md in {}", out.display()));
    Ok(scoreboard.changes.filter(|_| fail_on_new).map_or(0, |changes| changes.exit_code()))
}
