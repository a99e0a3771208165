//! `ackid list`.

use std::{path::Path, process::ExitCode};

use crate::{
    command::{BuiltIn, Selection, exit, read_subject},
    report::{Terminal, escape},
    runner::skip_reason,
};

/// `ackid list`.
pub fn list(built_in: &BuiltIn, selection: &Selection, subject_file: Option<&Path>) -> ExitCode {
    let list = || {
        let subject = read_subject(subject_file)?;
        let (mut scenarios, _) = selection.apply(built_in, &subject)?;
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
