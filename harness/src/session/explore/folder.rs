//! An exploration's folder: what it keeps there, and what it clears away.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use serde::Serialize;

use crate::session::{error::Problem, folder};

pub(super) const SHRUNK: &str = "shrunk.toml";
pub(super) const FOUND: &str = "found";
pub(super) const REPLAY: &str = "replay";
pub(super) const INCONCLUSIVE: &str = "inconclusive";
const SUMMARY: &str = "explore.json";
const RUNNING: &str = "running";
const SCHEDULE: &str = "schedule.toml";
const OWN: [&str; 6] = [SHRUNK, FOUND, REPLAY, INCONCLUSIVE, RUNNING, folder::BROKER_LOGS];

pub(super) struct Folder {
    pub(super) path: PathBuf,
    runs: u64,
    _lock: File,
}

impl Folder {
    /// Clears what an earlier exploration left, and touches nothing else.
    pub(super) fn claim(path: PathBuf) -> Result<Self, Problem> {
        let lock = folder::lock(&path)?;
        let is_earlier = path.join(SUMMARY).exists();
        for entry in OWN.map(|name| path.join(name)).into_iter().filter(|entry| entry.exists()) {
            if !is_earlier {
                return Err(Problem::InTheWay(entry));
            }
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

/// A long search would fill the disk otherwise. What cannot be removed now goes with the rest at the end.
pub(super) fn discard(run: &Path) {
    let _ = fs::remove_dir_all(run);
}

impl Drop for Folder {
    fn drop(&mut self) {
        discard(&self.path.join(RUNNING));
    }
}
