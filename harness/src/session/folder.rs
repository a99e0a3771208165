//! A run's folder: claims it, clears what an earlier run left there, and writes the reports.

use std::{
    fs::{self, File, TryLockError},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde::Serialize;

use super::{error::Problem, plan::Plan, saved};
use crate::{
    report::{Report, Wording},
    runner::AUTHORITY_FILE,
};

pub(super) const PLAN: &str = "ackid-plan.json";
pub(super) const REPORT: &str = "report.json";
pub(super) const HISTORY: &str = "history.jsonl";
pub(super) const BROKER_LOGS: &str = "broker-logs";
const PAGE: &str = "report.html";
const JUNIT: &str = "junit.xml";
const DEFAULT_PARENT: &str = "ackid-runs";

pub(super) struct RunFolder {
    pub(super) wording: Wording,
    _lock: File,
}

impl RunFolder {
    /// Makes a folder that no other run has, named for the time.
    pub(super) fn new_path() -> Result<PathBuf, Problem> {
        let parent = Path::new(DEFAULT_PARENT);
        fs::create_dir_all(parent).map_err(Problem::unwritable(parent))?;
        let time = humantime::format_rfc3339_seconds(SystemTime::now()).to_string().replace(':', "-");
        let mut path = parent.join(&time);
        for clash in 2.. {
            match fs::create_dir(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => path = parent.join(format!("{time}-{clash}")),
                Err(cause) => return Err(Problem::Unwritable { path, cause }),
                Ok(()) => break,
            }
        }
        Ok(path)
    }

    pub(super) fn claim(path: &Path, plan: &Plan) -> Result<Self, Problem> {
        let lock = lock(path)?;
        if path.join(PLAN).exists() {
            clear(path, &saved::plan(path)?).map_err(Problem::unwritable(path))?;
        } else if path.join(BROKER_LOGS).exists() {
            return Err(Problem::InTheWay(path.join(BROKER_LOGS)));
        }
        let histories = plan.slots.iter().map(|slot| path.join(slot.folder()).join(HISTORY));
        if let Some(foreign) =
            [REPORT, PAGE, JUNIT].map(|name| path.join(name)).into_iter().chain(histories).find(|file| file.exists())
        {
            return Err(Problem::InTheWay(foreign));
        }
        write_json(&path.join(PLAN), plan)?;
        Ok(Self { wording: Wording { again: plan.again.clone(), folder: path.to_owned() }, _lock: lock })
    }

    pub(super) fn path(&self) -> &Path {
        &self.wording.folder
    }

    pub(super) fn write_reports(&self, report: &Report, extra_junit: Option<&Path>) -> Result<(), Problem> {
        write_json(&self.path().join(REPORT), report)?;
        for path in [self.path().join(JUNIT).as_path()].into_iter().chain(extra_junit) {
            let xml = report.junit(&self.wording).map_err(io::Error::other);
            xml.and_then(|xml| fs::write(path, xml)).map_err(Problem::unwritable(path))?;
        }
        write_text(&self.path().join(PAGE), &report.html(&self.wording))
    }
}

/// Makes the folder, and keeps other runs out of it for as long as the file is open.
pub(super) fn lock(path: &Path) -> Result<File, Problem> {
    let lock = fs::create_dir_all(path).and_then(|()| File::open(path)).map_err(Problem::unwritable(path))?;
    // A file system that cannot lock is no reason to refuse the run.
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => Err(Problem::InUse(path.to_owned())),
        _ => Ok(lock),
    }
}

pub(super) fn write_text(file: &Path, text: &str) -> Result<(), Problem> {
    check_writable(file)?;
    fs::write(file, text).map_err(Problem::unwritable(file))
}

/// Finds out now, and not after the run, whether a report can be written here.
pub(super) fn check_writable(file: &Path) -> Result<(), Problem> {
    let parent = file.parent().map_or(Ok(()), fs::create_dir_all);
    parent.and_then(|()| File::create(file)).map(drop).map_err(Problem::unwritable(file))
}

pub(super) fn write_json(path: &Path, value: &impl Serialize) -> Result<(), Problem> {
    let json = serde_json::to_string_pretty(value).map_err(io::Error::from).map_err(Problem::unwritable(path))?;
    replace(path, &(json + "\n"))
}

/// Through a rename, so that a kill leaves no half of a file.
pub(super) fn replace(path: &Path, text: &str) -> Result<(), Problem> {
    let draft = path.with_extension("ackid-draft");
    fs::write(&draft, text).and_then(|()| fs::rename(draft, path)).map_err(Problem::unwritable(path))
}

/// Removes the earlier run's reports, histories and logs, and the folders that this empties.
fn clear(root: &Path, earlier: &Plan) -> io::Result<()> {
    let mut files = Vec::from([REPORT, PAGE, JUNIT].map(|name| root.join(name)));
    let folders = earlier.slots.iter().map(|slot| root.join(slot.folder())).chain([root.join(BROKER_LOGS)]);
    let folders: Vec<_> = folders.filter(|folder| folder.is_dir()).collect();
    for folder in &folders {
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            if path.ends_with(HISTORY)
                || path.ends_with(AUTHORITY_FILE)
                || path.extension().is_some_and(|ending| ending == "log")
            {
                files.push(path);
            }
        }
    }
    files.iter().filter(|file| file.is_file()).try_for_each(fs::remove_file)?;
    for folder in &folders {
        // This stops at the first folder that still holds something.
        let _ = folder.ancestors().take_while(|folder| *folder != root).try_for_each(fs::remove_dir);
    }
    Ok(())
}
