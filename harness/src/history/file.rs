//! Reads a saved history.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use serde::Deserialize;

use super::{
    format_1,
    line::{Line, MAX_BYTES},
};
use crate::model::{Event, HISTORY_FORMAT, Record, Setup};

pub(crate) const HISTORY: &str = "history.jsonl";

#[derive(Debug, thiserror::Error)]
pub(crate) enum HistoryError {
    #[error("{}: cannot be read: {cause}", .file.display())]
    Unreadable { file: PathBuf, cause: io::Error },
    #[error("{}: is larger than any history that Ackid writes; check that it is the right file", .file.display())]
    TooLarge { file: PathBuf },
    #[error("{}:{line}: is not an event of a history ({cause}); run the scenario again", .file.display())]
    Malformed { file: PathBuf, line: usize, cause: String },
    #[error("{}:{line}: a line was removed or added, so the history is not whole; run the scenario again", .file.display())]
    Altered { file: PathBuf, line: usize },
    #[error("{}: has format {found}, and this Ackid reads up to {HISTORY_FORMAT}; upgrade Ackid", .file.display())]
    Newer { file: PathBuf, found: u32 },
}

#[derive(Deserialize)]
struct Versioned {
    format: u32,
}

/// A last line without its newline was cut short by a kill, and is left out.
pub(crate) fn read_history(path: &Path) -> Result<(Setup, Vec<Record>), HistoryError> {
    let file = || path.to_owned();
    let limit = 2 * MAX_BYTES;
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|opened| opened.take(limit as u64 + 1).read_to_end(&mut bytes))
        .map_err(|cause| HistoryError::Unreadable { file: file(), cause })?;
    if bytes.len() > limit {
        return Err(HistoryError::TooLarge { file: file() });
    }
    let malformed = |index: usize, cause: String| HistoryError::Malformed { file: file(), line: index + 1, cause };
    let mut lines = bytes.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n")).peekable();
    let format = lines.peek().and_then(|first| serde_json::from_slice(first).ok()).map(|Versioned { format }| format);
    if let Some(found) = format.filter(|&format| format > HISTORY_FORMAT) {
        return Err(HistoryError::Newer { file: file(), found });
    }
    let (is_format_1, mut records) = (format == Some(1), Vec::<Record>::new());
    for (index, text) in lines.enumerate() {
        let parsed = if is_format_1 && index == 0 { format_1::first_line(text) } else { serde_json::from_slice(text) };
        let Line::<Record> { line, record } = parsed.map_err(|error| malformed(index, error.to_string()))?;
        if records.last().is_some_and(|last| last.at > record.at) {
            return Err(malformed(index, "its time runs backwards".to_owned()));
        }
        if index == 0 && !matches!(record.event, Event::Began(_)) {
            break;
        }
        if !is_format_1 && line != Some(index + 1) {
            return Err(HistoryError::Altered { file: file(), line: index + 1 });
        }
        records.push(record);
    }
    if let Some(index) = is_format_1.then(|| format_1::first_gap(&records)).flatten() {
        return Err(HistoryError::Altered { file: file(), line: index + 1 });
    }
    match records.first().map(|first| &first.event) {
        Some(Event::Began(setup)) => Ok((Setup::clone(setup), records)),
        _ => Err(malformed(0, "the first event must be \"began\"".to_owned())),
    }
}
