//! Writes to the user: a live bar on a terminal, plain lines elsewhere. A closed pipe is not an error.

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
    time::Duration,
};

use console::{Color, style};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{
    entry::{Entry, Standing},
    words::escape,
};

const STATUS_PERIOD: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(crate) struct Terminal {
    bar: ProgressBar,
}

impl Terminal {
    pub(crate) fn plain() -> Self {
        Self { bar: ProgressBar::hidden() }
    }

    pub(crate) fn with_progress(scenarios: usize) -> Self {
        Self::live("{spinner} [{bar:24}] {pos}/{len} {elapsed} {wide_msg}", scenarios)
    }

    /// For work whose end is not known.
    pub(crate) fn with_status() -> Self {
        Self::live("{spinner} {elapsed_precise} {wide_msg}", 0)
    }

    fn live(template: &str, length: usize) -> Self {
        if !io::stdout().is_terminal() {
            return Self::plain();
        }
        let look = ProgressStyle::with_template(template).expect("the template is well formed").progress_chars("=> ");
        let bar = ProgressBar::new(length as u64).with_style(look).with_finish(ProgressFinish::AndClear);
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

    /// Replaces the live line. Where there is none, it is printed now and then.
    pub(crate) fn status(&self, text: &str) {
        if !self.bar.is_hidden() {
            self.bar.set_message(escape(text));
        } else if self.bar.elapsed() >= STATUS_PERIOD {
            self.bar.reset_elapsed();
            self.note(text);
        }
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
        "FAIL" | "FINDING" | "STALE" | "MISSING" => Color::Red,
        "INCONCLUSIVE" | "KNOWN" | "SKIP" | "QUEUE" => Color::Yellow,
        "Result" => return style(line).bold().to_string(),
        _ => return line.to_owned(),
    };
    format!("{} {rest}", style(label).fg(colour).bold())
}
