//! Finds the scenarios that failed in an earlier run, for `--failed`.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use super::{
    error::Problem,
    names::PLAN,
    saved::{self, SavedRun},
};
use crate::report::Standing;

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("{}: holds no run of {subject:?}; name the folder of one, as in --failed DIR, and the same --subject", place.display())]
    NoRun { place: PathBuf, subject: String },
    #[error("{}: no scenario failed in this run, known failures aside, so there is nothing to run again", .0.display())]
    NoFailure(PathBuf),
}

/// `place` is a run's folder, or a folder of runs, of which the subject's latest counts.
pub(super) fn last_failures(place: &Path, subject: &str) -> Result<BTreeSet<String>, Problem> {
    let refuse = |refusal: Refusal| Problem::Refused(refusal.into());
    let runs = match place.join(PLAN).exists() {
        true => saved::plan(place).map(|_| vec![place.to_owned()])?,
        false => fs::read_dir(place).into_iter().flatten().flatten().map(|entry| entry.path()).collect(),
    };
    let own = runs.into_iter().filter(|run| saved::plan(run).is_ok_and(|plan| plan.subject == subject));
    let latest = own.max_by_key(|run| fs::metadata(run.join(PLAN)).and_then(|plan| plan.modified()).ok());
    let latest =
        latest.ok_or_else(|| refuse(Refusal::NoRun { place: place.to_owned(), subject: subject.to_owned() }))?;
    let failed =
        SavedRun::open(&latest)?.report().scenarios.into_iter().filter(|one| one.standing() == Standing::Failed);
    let ids: BTreeSet<_> = failed.map(|entry| entry.outcome.id).collect();
    if ids.is_empty() { Err(refuse(Refusal::NoFailure(latest))) } else { Ok(ids) }
}
