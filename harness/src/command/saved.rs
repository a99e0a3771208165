//! Reads a saved run, and judges its histories again.

use std::{
    collections::HashMap,
    fs::File,
    io::{BufReader, Read},
    path::{Component, Path},
};

use serde::{Deserialize, de::DeserializeOwned};

use super::{
    error::Problem,
    names::{PLAN, REPORT},
    plan::{Plan, Slot},
};
use crate::{
    history::{HISTORY, read_history},
    judge::judge,
    model::Verdict,
    report::{Conditions, Entry, REPORT_FORMAT, Report, Wording},
};

const MAX_FILE_BYTES: u64 = 1 << 30;

#[derive(Default, Deserialize)]
struct SavedReport {
    #[serde(flatten)]
    conditions: Conditions,
    scenarios: Vec<Entry>,
}

pub(crate) fn plan(folder: &Path) -> Result<Plan, Problem> {
    let path = folder.join(PLAN);
    let plan: Plan = read(&path)?;
    let is_inside = |slot: &Slot| {
        !slot.id.is_empty() && Path::new(&slot.id).components().all(|part| matches!(part, Component::Normal(_)))
    };
    match plan.slots.iter().find(|slot| !is_inside(slot)) {
        Some(slot) => Err(Problem::NotARun { path, cause: format!("{:?} is not a scenario id", slot.id) }),
        None => Ok(plan),
    }
}

pub(crate) fn judge_run(folder: &Path) -> Result<(Report, Wording), Problem> {
    let plan = plan(folder)?;
    // A run that was killed has no report.
    let saved = if folder.join(REPORT).exists() { read(&folder.join(REPORT))? } else { SavedReport::default() };
    let mut reported: HashMap<_, _> = saved.scenarios.into_iter().map(|entry| (entry.folder.clone(), entry)).collect();
    let entries = plan.slots.iter().map(|slot| judge_slot(folder, slot, reported.remove(&slot.folder()))).collect();
    Ok((plan.report(saved.conditions, entries), Wording { again: plan.again, folder: folder.to_owned() }))
}

/// A pass or a failure is never taken from the report: it has to come from the history.
fn judge_slot(folder: &Path, slot: &Slot, reported: Option<Entry>) -> Entry {
    let history = folder.join(slot.folder()).join(HISTORY);
    let had_nothing_to_judge = |entry: &Entry| match entry.outcome.verdict {
        Verdict::Skipped => true,
        Verdict::Inconclusive => entry.cut_short || !history.exists(),
        Verdict::Pass | Verdict::Fail => false,
    };
    if let Some(entry) = slot.skipped().or(reported.filter(had_nothing_to_judge)) {
        return entry;
    }
    if !history.exists() {
        return slot.cut_short("no history was saved");
    }
    match read_history(&history).map(|(setup, records)| judge(&setup, &records)) {
        Ok(outcome) if outcome.id == slot.id => slot.entry(outcome),
        Ok(outcome) => slot.inconclusive(format!("its folder holds the history of {}", outcome.id)),
        Err(error) => slot.inconclusive(format!("its history cannot be read: {error}")),
    }
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<T, Problem> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }

    match parse::<Versioned>(path)?.format {
        REPORT_FORMAT => parse(path),
        format => Err(Problem::LaterFormat { path: path.to_owned(), format }),
    }
}

fn parse<T: DeserializeOwned>(path: &Path) -> Result<T, Problem> {
    let parse = || Ok(serde_json::from_reader(BufReader::new(File::open(path)?.take(MAX_FILE_BYTES)))?);
    parse().map_err(|cause: std::io::Error| Problem::NotARun { path: path.to_owned(), cause: cause.to_string() })
}
