//! Writes to the user: a live bar on a terminal, plain lines elsewhere. A closed pipe is not an error.

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
    time::Duration,
};

use console::{Color, style};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{Entry, Standing, escape};

#[derive(Clone)]
pub(crate) struct Terminal {
    bar: ProgressBar,
}

impl Terminal {
    pub(crate) fn plain() -> Self {
        Self { bar: ProgressBar::hidden() }
    }

    pub(crate) fn with_progress(scenarios: usize) -> Self {
        if !io::stdout().is_terminal() {
            return Self::plain();
        }
        let look = ProgressStyle::with_template("{spinner} [{bar:24}] {pos}/{len} {elapsed} {wide_msg}")
            .expect("the template is well formed")
            .progress_chars("=> ");
        let bar = ProgressBar::new(scenarios as u64).with_style(look).with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(Duration::from_millis(200));
        Self { bar }
    }

    /// Results, which go to standard output.
    pub(crate) fn print(&self, text: &str) {
        let text: String = text.lines().map(|line| paint(line) + "\n").collect();
        let _ = self.bar.suspend(|| io::stdout().write_all(text.as_bytes()));
    }

    /// Word of what is going on, which goes to standard error.
    pub(crate) fn note(&self, text: &str) {
        let _ = self.bar.suspend(|| writeln!(io::stderr(), "{}", escape(text.trim_end())));
    }

    pub(crate) fn running(&self, ids: &[&str]) {
        self.bar.set_message(escape(&format!("{} running: {}", ids.len(), ids.join(", "))));
    }

    pub(crate) fn finished(&self, entry: &Entry) {
        self.bar.inc(1);
        match entry.standing() {
            _ if entry.cut_short => {}
            Standing::Passed => self.print(&format!("{}\n{}", entry.headline(), entry.notes())),
            _ => self.print(&entry.headline()),
        }
    }

    pub(crate) fn end_progress(&self) {
        self.bar.finish_and_clear();
    }
}

pub(crate) fn complain(error: &dyn Display) {
    let label = style("error:").for_stderr().red().bold();
    let _ = writeln!(io::stderr(), "{label} {}", escape(&error.to_string()));
}

fn paint(line: &str) -> String {
    let (label, rest) = line.split_once(' ').unwrap_or_default();
    let colour = match label {
        "PASS" => Color::Green,
        "FAIL" | "STALE" | "MISSING" => Color::Red,
        "INCONCLUSIVE" | "KNOWN" | "SKIP" => Color::Yellow,
        "Result" => return style(line).bold().to_string(),
        _ => return line.to_owned(),
    };
    format!("{} {rest}", style(label).fg(colour).bold())
}
