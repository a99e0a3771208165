//! The logs beside a history. Each line has its time on the history's clock, so a violation can show those around it.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use crate::model::{Event, Evidence, Record, Time, Violation};

/// More than a log that Ackid writes can hold.
const MAX_BYTES: u64 = 4 << 20;
const LINES_BEFORE: usize = 5;
const LINES_AFTER: usize = 3;
/// An instance logs what it has done a moment after Ackid has seen it.
const SECONDS_AFTER: f64 = 1.0;
const SHOWN_CHARS: usize = 200;

/// Of an instance's first run, its second, and so on.
pub(crate) fn log_path(folder: &Path, instance: &str, run: usize) -> PathBuf {
    folder.join(format!("instance-{instance}-{run}.log"))
}

pub(crate) fn stamped(at: Time, line: &str) -> String {
    format!("{:.3}s  {line}", at.as_secs_f64())
}

/// Gives each violation what the instances printed around it.
pub(crate) fn attach_logs(violations: &mut [Violation], folder: &Path, records: &[Record]) {
    let end = records.last().map_or(0.0, |last| last.at.as_secs_f64());
    let lines = if violations.is_empty() { Vec::new() } else { printed(folder, records) };
    for violation in violations {
        let until = |seconds: f64| lines.partition_point(|line| line.seconds <= seconds.min(end));
        let (moment, last) = (until(violation.seconds()), until(violation.seconds() + SECONDS_AFTER));
        violation.log = lines[moment.saturating_sub(LINES_BEFORE)..last.min(moment + LINES_AFTER)].to_vec();
    }
}

/// In order of time. A log that is missing, or has no times, adds nothing.
fn printed(folder: &Path, records: &[Record]) -> Vec<Evidence> {
    let (mut started, mut lines) = (Vec::new(), Vec::new());
    for record in records {
        let Event::Started { instance, .. } = &record.event else { continue };
        started.push(instance);
        let path = log_path(folder, instance, started.iter().filter(|own| **own == instance).count());
        let mut bytes = Vec::new();
        if path.parent() == Some(folder) && path.is_file() {
            let _ = File::open(path).and_then(|file| file.take(MAX_BYTES).read_to_end(&mut bytes));
        }
        lines.extend(String::from_utf8_lossy(&bytes).lines().filter_map(|line| {
            let (seconds, text) = line.split_once("s  ").filter(|(_, text)| !text.trim().is_empty())?;
            let text = format!("{instance}: {}", text.trim_end().chars().take(SHOWN_CHARS).collect::<String>());
            Some(Evidence { seconds: seconds.parse().ok().filter(|own: &f64| own.is_finite())?, text, here: false })
        }));
    }
    lines.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    lines
}
