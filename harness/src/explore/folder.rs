//! An exploration's folder: what it keeps there, and what it clears away.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use serde::Serialize;
use walkdir::WalkDir;

use crate::{
    command::{
        BROKER_LOGS, DRAFT, PLAN, Problem, REPORTS, check_replaceable, exists, folder, has_keys, has_texts, is_record,
    },
    history::HISTORY,
};

pub(super) const SHRUNK: &str = "shrunk.toml";
pub(super) const SHRUNK_HEAD: &str = "# Shrunk by `ackid explore`";
pub(super) const FOUND: &str = "found";
pub(super) const REPLAY: &str = "replay";
pub(super) const INCONCLUSIVE: &str = "inconclusive";
pub(super) const VIOLATIONS: &str = "violations";
const SUMMARY: &str = "explore.json";
const RUNNING: &str = "running";
const SCHEDULE: &str = "schedule.toml";
const OWN: [&str; 7] = [SHRUNK, FOUND, VIOLATIONS, REPLAY, INCONCLUSIVE, RUNNING, BROKER_LOGS];

pub(super) struct Folder {
    pub(super) path: PathBuf,
    runs: u64,
    _lock: File,
}

impl Folder {
    /// Clears what an earlier exploration left. If anything else is in those places, it changes nothing.
    pub(super) fn claim(path: PathBuf) -> Result<Self, Problem> {
        let (lock, summary) = (folder::lock(&path)?, path.join(SUMMARY));
        let is_earlier = has_keys(&summary, &["format", "subject", "seed", "finding"]);
        check_replaceable(&summary, is_earlier)?;
        let left: Vec<_> = OWN.into_iter().map(|name| (name, path.join(name))).filter(|(_, at)| exists(at)).collect();
        for (name, entry) in &left {
            if !is_earlier || !bears_signature(name, entry) {
                return Err(Problem::InTheWay(entry.clone()));
            }
            if *name != SHRUNK {
                check_contents(entry)?;
            }
        }
        for (_, entry) in left {
            let removed = if entry.is_dir() { fs::remove_dir_all(&entry) } else { fs::remove_file(&entry) };
            removed.map_err(Problem::unwritable(&entry))?;
        }
        Ok(Self { path, runs: 0, _lock: lock })
    }

    pub(super) fn for_a_run(&mut self) -> PathBuf {
        self.runs += 1;
        self.path.join(RUNNING).join(self.runs.to_string())
    }

    /// Moves a run's history and logs to `place`, with its schedule.
    pub(super) fn keep(&self, run: &Path, place: impl AsRef<Path>, schedule: &str) -> Result<(), Problem> {
        folder::write_text(&run.join(SCHEDULE), schedule)?;
        let place = self.path.join(place);
        fs::create_dir_all(&place).and_then(|()| fs::rename(run, &place)).map_err(Problem::unwritable(&place))
    }

    pub(super) fn write_shrunk(&self, text: &str) -> Result<(), Problem> {
        folder::replace(&self.path.join(SHRUNK), text)
    }

    pub(super) fn write_summary(&self, summary: &impl Serialize) -> Result<(), Problem> {
        folder::write_json(&self.path.join(SUMMARY), summary)
    }
}

fn bears_signature(name: &str, entry: &Path) -> bool {
    match name {
        SHRUNK => has_texts(entry, &[SHRUNK_HEAD]),
        REPLAY => entry.join(PLAN).is_file(),
        FOUND => entry.join(HISTORY).is_file(),
        _ => entry.is_dir(),
    }
}

fn check_contents(folder: &Path) -> Result<(), Problem> {
    for entry in WalkDir::new(folder).follow_root_links(false) {
        let entry = entry.map_err(|error| Problem::unwritable(folder)(error.into()))?;
        let is_named = REPORTS.iter().chain(&[PLAN, SCHEDULE]).any(|name| entry.file_name() == *name);
        let is_draft = entry.path().extension().is_some_and(|ending| ending == DRAFT);
        let is_own = entry.file_type().is_file() && (is_named || is_draft || is_record(entry.path()));
        if !is_own && !entry.file_type().is_dir() {
            return Err(Problem::InTheWay(entry.into_path()));
        }
    }
    Ok(())
}

/// A long search would fill the disk otherwise. What cannot be removed now goes with the rest at the end.
pub(super) fn discard(run: &Path) {
    let _ = fs::remove_dir_all(run);
}

impl Drop for Folder {
    fn drop(&mut self) {
        discard(&self.path.join(RUNNING));
        // It is empty if the only violation is the one in `found`.
        let _ = fs::remove_dir(self.path.join(VIOLATIONS));
    }
}
