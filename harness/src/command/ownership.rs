//! Tells the files that Ackid wrote from a user's, and finds out beforehand whether it can write.

use std::{
    fs::{self, File},
    io::{self, BufReader, Read},
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::error::Problem;
use crate::{history::HISTORY, runner::AUTHORITY_FILE};

const SERVERS: [&str; 3] = ["kafka", "nats", "toxiproxy"];
const MAX_JSON_BYTES: u64 = 1 << 30;
/// How far into a text file its signature is looked for.
const HEAD_BYTES: u64 = 64 << 10;

/// A link that leads nowhere is in the way too.
pub(crate) fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Whether a scenario or a server writes a file of this name.
pub(crate) fn is_record(file: &Path) -> bool {
    let name = file.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let Some(log) = name.strip_suffix(".log") else { return [HISTORY, AUTHORITY_FILE].contains(&name) };
    let log = log.strip_suffix(".anchor").unwrap_or(log);
    match log.rsplit_once('-').filter(|(_, number)| number.parse::<u32>().is_ok()) {
        Some((writer, _)) => SERVERS.contains(&writer) || writer.starts_with("instance-"),
        None => SERVERS.contains(&log),
    }
}

/// What this folder holds under the names of records.
pub(crate) fn records_in(folder: &Path) -> Result<Vec<PathBuf>, Problem> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let entries: Vec<_> = entries.map_err(Problem::unwritable(folder))?;
    Ok(entries.into_iter().filter(|entry| is_record(entry)).collect())
}

/// Whether the file is a JSON object with all of these keys.
pub(crate) fn has_keys(file: &Path, keys: &[&str]) -> bool {
    let parse = |opened: File| serde_json::from_reader(BufReader::new(opened.take(MAX_JSON_BYTES))).ok();
    let json: Option<Value> = open(file).and_then(parse);
    json.is_some_and(|json| keys.iter().all(|key| json.get(key).is_some()))
}

/// Whether the file's beginning has all of these texts.
pub(crate) fn has_texts(file: &Path, texts: &[&str]) -> bool {
    let mut head = Vec::new();
    let is_read = open(file).is_some_and(|opened| opened.take(HEAD_BYTES).read_to_end(&mut head).is_ok());
    is_read && texts.iter().all(|text| String::from_utf8_lossy(&head).contains(text))
}

fn open(file: &Path) -> Option<File> {
    file.is_file().then(|| File::open(file).ok()).flatten()
}

/// Passes if the file can be written, and is absent or Ackid's own.
pub(crate) fn check_replaceable(file: &Path, is_own: bool) -> Result<(), Problem> {
    if exists(file) && !is_own { Err(Problem::InTheWay(file.to_owned())) } else { check_writable(file) }
}

/// Changes nothing.
pub(crate) fn check_writable(file: &Path) -> Result<(), Problem> {
    let try_out = || match file.ancestors().find(|place| exists(place)) {
        Some(place) if place == file => File::options().append(true).open(file),
        folder => tempfile::tempfile_in(folder.unwrap_or(Path::new("."))),
    };
    let is_folder = file.as_os_str().as_encoded_bytes().ends_with(b"/");
    let tried = if is_folder { Err(io::ErrorKind::IsADirectory.into()) } else { try_out() };
    tried.map(drop).map_err(Problem::unwritable(file))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_logs_that_ackid_names_are_records() {
        for own in ["history.jsonl", "instance-my-b-12.log", "kafka.log", "nats-3.log", "nats-1.anchor.log"] {
            assert!(is_record(Path::new(own)), "{own}");
        }
        for foreign in ["notes.log", "instance-notes.log", "kafka-old.log", "nats.log.1", "history.json"] {
            assert!(!is_record(Path::new(foreign)), "{foreign}");
        }
    }
}
