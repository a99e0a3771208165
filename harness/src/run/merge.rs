//! `ackid merge`: makes one saved run of several, such as the shards of a suite.

use std::{
    collections::{BTreeSet, HashMap},
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
};

use crate::{
    command::{Plan, Problem, RunFolder, Shard, check_writable, exit, folder, records_in, saved::SavedRun},
    report::{Chosen, Conditions, Terminal},
};

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("{} and {} differ in {what}; merge only runs of one subject file and one version of Ackid", one.display(), other.display())]
    Differ { one: PathBuf, other: PathBuf, what: &'static str },
    #[error("{} and {} both hold {id}; name each shard once", one.display(), other.display())]
    Overlap { one: PathBuf, other: PathBuf, id: String },
    #[error("shard {0} is missing; name the folders of all the shards, run with the same other options")]
    Missing(Shard),
    #[error("{}: is one of the runs to merge; give --out a folder of its own", .0.display())]
    OntoItself(PathBuf),
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal.into())
    }
}

/// `ackid merge`.
pub fn merge(folders: &[PathBuf], out: &Path, junit: Option<&Path>) -> ExitCode {
    exit(try_merge(folders, out, junit))
}

fn try_merge(folders: &[PathBuf], out: &Path, junit: Option<&Path>) -> Result<u8, Problem> {
    let runs = folders.iter().map(|folder| SavedRun::open(folder)).collect::<Result<Vec<_>, _>>()?;
    if folders.iter().any(|folder| folder.canonicalize().ok() == out.canonicalize().ok()) {
        return Err(Refusal::OntoItself(out.to_owned()).into());
    }
    let plan = merged_plan(&runs)?;
    junit.map(check_writable).transpose()?;
    let merged = RunFolder::claim(out, &plan)?;
    junit.map(|junit| folder::write_text(junit, "")).transpose()?;
    for run in &runs {
        run.plan.slots.iter().try_for_each(|slot| copy(&run.folder.join(slot.folder()), &out.join(slot.folder())))?;
    }
    let stacks: BTreeSet<_> = runs.iter().filter_map(|run| run.conditions.stack.as_deref()).collect();
    let conditions = Conditions {
        stack: (!stacks.is_empty()).then(|| Vec::from_iter(stacks).join(" and ")),
        seconds: runs.iter().filter_map(|run| run.conditions.seconds).max_by(f64::total_cmp),
    };
    let report = plan.report(conditions, runs.iter().flat_map(SavedRun::entries).collect());
    merged.write_reports(&report, junit)?;
    let terminal = Terminal::plain();
    terminal.print(merged.wording.ending(&report).trim_start());
    terminal.note(&format!("Saved in {}", out.display()));
    Ok(report.result.exit_code())
}

fn merged_plan(runs: &[SavedRun]) -> Result<Plan, Problem> {
    let Some((first, others)) = runs.split_first() else { return Err(Problem::NothingLeft("name a run".to_owned())) };
    let mut plan = first.plan.clone();
    for SavedRun { plan: own, folder, .. } in others {
        let is_same_list = own.known.len() == plan.known.len()
            && own.known.iter().zip(&plan.known).all(|(one, other)| one.clauses == other.clauses);
        let checks = [
            (own.subject == plan.subject, "their subject"),
            (own.origin.version == plan.origin.version, "the version of Ackid"),
            (own.unsupported == plan.unsupported && is_same_list, "their waivers"),
            (own.coverage.suite == plan.coverage.suite, "the size of their suite"),
        ];
        if let Some((_, what)) = checks.into_iter().find(|(holds, _)| !holds) {
            return Err(Refusal::Differ { one: first.folder.clone(), other: folder.clone(), what }.into());
        }
        plan.known.iter_mut().zip(&own.known).for_each(|(all, known)| all.ids.extend(known.ids.clone()));
        plan.suite.extend(own.suite.clone());
        plan.slots.extend(own.slots.clone());
        plan.coverage.selected = plan.coverage.selected.saturating_add(own.coverage.selected);
        plan.origin.date = plan.origin.date.min(own.origin.date.clone());
    }
    check_disjoint(runs)?;
    check_shards(runs)?;
    let is_common = |chosen: &Chosen| runs.iter().all(|run| unsharded(run).as_ref() == Some(chosen));
    plan.origin.selection = unsharded(first).filter(is_common);
    Ok(plan)
}

fn check_disjoint(runs: &[SavedRun]) -> Result<(), Refusal> {
    let mut holders = HashMap::new();
    for (index, run) in runs.iter().enumerate() {
        for slot in &run.plan.slots {
            if let Some(other) = holders.insert(&slot.id, index).filter(|&other| other != index) {
                let (one, other) = (runs[other].folder.clone(), run.folder.clone());
                return Err(Refusal::Overlap { one, other, id: slot.id.clone() });
            }
        }
    }
    Ok(())
}

/// A result for the shards that happen to be there would pass for one of them all.
fn check_shards(runs: &[SavedRun]) -> Result<(), Refusal> {
    let shard_of = |run: &SavedRun| run.plan.origin.selection.as_ref()?.shard.as_ref()?.parse::<Shard>().ok();
    for run in runs {
        let is_there = |shard: &Shard| {
            runs.iter().any(|other| shard_of(other) == Some(*shard) && unsharded(other) == unsharded(run))
        };
        if let Some(missing) = shard_of(run).into_iter().flat_map(Shard::all).find(|shard| !is_there(shard)) {
            return Err(Refusal::Missing(missing));
        }
    }
    Ok(())
}

fn unsharded(run: &SavedRun) -> Option<Chosen> {
    run.plan.origin.selection.clone().map(|chosen| Chosen { shard: None, ..chosen })
}

fn copy(from: &Path, to: &Path) -> Result<(), Problem> {
    for file in records_in(from)?.iter().filter(|file| file.symlink_metadata().is_ok_and(|own| own.is_file())) {
        let target = to.join(file.file_name().unwrap_or_default());
        fs::create_dir_all(to).and_then(|()| fs::copy(file, &target)).map_err(Problem::unwritable(&target))?;
    }
    Ok(())
}
