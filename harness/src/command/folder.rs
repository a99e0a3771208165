//! A run's folder: claims it, clears what an earlier run left there, and writes the reports.

use crate::runner::survey;
use std::{
    collections::BTreeSet,
    fs::{self, File, TryLockError},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde::Serialize;

use super::{
    error::Problem,
    names::{BROKER_LOGS, DRAFT, JUNIT, PAGE, PLAN, REPORT, REPORTS},
    ownership::{check_writable, exists, records_in},
    plan::Plan,
    saved,
};
use crate::{
    model::Broker,
    report::{Report, Wording},
};

/// Where a run gets a folder if none is named.
pub const DEFAULT_PARENT: &str = "ackid-runs";

pub(crate) struct RunFolder {
    pub(crate) wording: Wording,
    _lock: File,
}

impl RunFolder {
    /// Makes a folder that no other run has, named for the time.
    pub(crate) fn new_path() -> Result<PathBuf, Problem> {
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

    /// Nothing is removed unless all that the run will write can be written.
    pub(crate) fn claim(path: &Path, plan: &Plan) -> Result<Self, Problem> {
        let lock = lock(path)?;
        let earlier = exists(&path.join(PLAN)).then(|| saved::plan(path)).transpose()?;
        if earlier.is_none() && exists(&path.join(BROKER_LOGS)) {
            return Err(Problem::InTheWay(path.join(BROKER_LOGS)));
        }
        let mut left = earlier.as_ref().map(|earlier| files(path, earlier)).transpose()?.unwrap_or_default();
        left.retain(|file| file.is_file());
        if let Some(foreign) = files(path, plan)?.difference(&left).next() {
            return Err(Problem::InTheWay(foreign.clone()));
        }
        let places = earlier.iter().chain([plan]).flat_map(|plan| folders(path, plan));
        places.chain([path.to_owned()]).try_for_each(|folder| check_writable(&folder.join(DRAFT)))?;

        left.iter().try_for_each(|file| fs::remove_file(file).map_err(Problem::unwritable(file)))?;
        for folder in earlier.iter().flat_map(|earlier| folders(path, earlier)) {
            // This stops at the first folder that still holds something.
            let _ = folder.ancestors().take_while(|folder| *folder != path).try_for_each(fs::remove_dir);
        }
        write_json(&path.join(PLAN), plan)?;
        Ok(Self { wording: Wording { again: plan.again.clone(), folder: path.to_owned() }, _lock: lock })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.wording.folder
    }

    pub(crate) fn write_reports(&self, report: &Report, extra_junit: Option<&Path>) -> Result<(), Problem> {
        write_json(&self.path().join(REPORT), report)?;
        for path in [self.path().join(JUNIT).as_path()].into_iter().chain(extra_junit) {
            let xml = report.junit(&self.wording).map_err(io::Error::other);
            xml.and_then(|xml| fs::write(path, xml)).map_err(Problem::unwritable(path))?;
        }
        write_text(&self.path().join(PAGE), &report.html(&self.wording))
    }
}

/// Makes the folder, and keeps other runs out of it for as long as the file is open.
pub(crate) fn lock(path: &Path) -> Result<File, Problem> {
    let lock = fs::create_dir_all(path).and_then(|()| File::open(path)).map_err(Problem::unwritable(path))?;
    // A file system that cannot lock is no reason to refuse the run.
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => Err(Problem::InUse(path.to_owned())),
        _ => Ok(lock),
    }
}

pub(crate) fn write_text(file: &Path, text: &str) -> Result<(), Problem> {
    let parent = file.parent().map_or(Ok(()), fs::create_dir_all);
    parent.and_then(|()| fs::write(file, text)).map_err(Problem::unwritable(file))
}

pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> Result<(), Problem> {
    let json = serde_json::to_string_pretty(value).map_err(io::Error::from).map_err(Problem::unwritable(path))?;
    replace(path, &(json + "\n"))
}

/// Through a rename, so that a kill leaves no half of a file.
pub(crate) fn replace(path: &Path, text: &str) -> Result<(), Problem> {
    let draft = path.with_extension(DRAFT);
    fs::write(&draft, text).and_then(|()| fs::rename(draft, path)).map_err(Problem::unwritable(path))
}

fn folders(root: &Path, plan: &Plan) -> impl Iterator<Item = PathBuf> {
    plan.slots
        .iter()
        .map(|slot| root.join(slot.folder()))
        .chain(Broker::ALL.map(|broker| survey::folder(&root.join(BROKER_LOGS), broker)))
        .chain([root.join(BROKER_LOGS)])
}

/// What is there under the names that a run with this plan writes.
fn files(root: &Path, plan: &Plan) -> Result<BTreeSet<PathBuf>, Problem> {
    let mut files: BTreeSet<_> = REPORTS.iter().map(|name| root.join(name)).filter(|file| exists(file)).collect();
    for folder in folders(root, plan) {
        files.extend(records_in(&folder)?);
    }
    Ok(files)
}
