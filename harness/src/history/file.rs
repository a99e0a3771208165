//! Reads a saved history.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use serde::Deserialize;

use super::{Event, FORMAT, Record, Setup, recorder::MAX_BYTES};

pub(crate) const FILE_NAME: &str = "history.jsonl";

#[derive(Debug, thiserror::Error)]
pub(crate) enum HistoryError {
    #[error("{}: cannot be read: {cause}", .file.display())]
    Unreadable { file: PathBuf, cause: io::Error },
    #[error("{}: is larger than any history that Ackid writes; check that it is the right file", .file.display())]
    TooLarge { file: PathBuf },
    #[error("{}:{line}: is not an event of a history ({cause}); run the scenario again", .file.display())]
    Malformed { file: PathBuf, line: usize, cause: String },
    #[error("{}: has format {found}, and this Ackid reads up to {FORMAT}; upgrade Ackid", .file.display())]
    Newer { file: PathBuf, found: u32 },
}

#[derive(Deserialize)]
struct Versioned {
    format: u32,
}

/// A last line without its newline was cut short by a kill, and is left out.
pub(crate) fn read(path: &Path) -> Result<(Setup, Vec<Record>), HistoryError> {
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
    let mut records: Vec<Record> = Vec::new();
    for (index, line) in bytes.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n")).enumerate() {
        if index == 0
            && let Ok(Versioned { format }) = serde_json::from_slice(line)
            && format > FORMAT
        {
            return Err(HistoryError::Newer { file: file(), found: format });
        }
        let record: Record = serde_json::from_slice(line).map_err(|error| malformed(index, error.to_string()))?;
        if records.last().is_some_and(|last| last.at > record.at) {
            return Err(malformed(index, "its time runs backwards".to_owned()));
        }
        records.push(record);
    }
    match records.first().map(|first| &first.event) {
        Some(Event::Began(setup)) => Ok((Setup::clone(setup), records)),
        _ => Err(malformed(0, "the first event must be \"began\"".to_owned())),
    }
}
