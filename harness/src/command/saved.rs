//! Reads a saved run, and judges its histories again.

use std::{
    collections::{BTreeSet, HashMap},
    fs::File,
    io::{BufReader, ErrorKind, Read},
    path::{Component, Path, PathBuf},
};

use serde::{Deserialize, de::DeserializeOwned};

use super::{
    error::Problem,
    known::Known,
    names::{PLAN, REPORT},
    plan::{Plan, Slot},
};
use crate::{
    history::{HISTORY, attach_logs, read_history},
    judge::judge,
    model::{Clause, Verdict},
    report::{Conditions, Entry, REPORT_FORMAT, Report, Wording},
    scenario::waived_away,
    subject::Waivers,
};

const MAX_FILE_BYTES: u64 = 1 << 30;

#[derive(Default, Deserialize)]
struct SavedReport {
    #[serde(flatten)]
    conditions: Conditions,
    scenarios: Vec<Entry>,
}

pub(crate) struct SavedRun {
    pub(crate) folder: PathBuf,
    pub(crate) plan: Plan,
    pub(crate) conditions: Conditions,
    /// By their folders.
    reported: HashMap<String, Entry>,
    /// The clauses that the run itself waived, if others are tried in their place.
    first_waived: Option<BTreeSet<Clause>>,
}

pub(crate) fn plan(folder: &Path) -> Result<Plan, Problem> {
    let not_a_run = |cause: &str| Problem::NotARun { path: folder.to_owned(), cause: cause.to_owned() };
    let path = folder.join(PLAN);
    match (folder.exists(), folder.is_dir(), path.exists()) {
        (false, ..) => return Err(not_a_run("it does not exist")),
        (_, false, _) => return Err(not_a_run("it is a file")),
        (_, _, false) => return Err(not_a_run(&format!("it has no {PLAN}"))),
        _ => {}
    }
    let plan: Plan = read(&path, "copy the run's folder again, or repeat the run into another")?;
    let is_inside = |slot: &Slot| {
        !slot.id.is_empty() && Path::new(&slot.id).components().all(|part| matches!(part, Component::Normal(_)))
    };
    match plan.slots.iter().find(|slot| !is_inside(slot)) {
        Some(slot) => Err(not_a_run(&format!("{:?} is not a scenario id", slot.id))),
        None => Ok(plan.migrate()),
    }
}

impl SavedRun {
    pub(crate) fn open(folder: &Path) -> Result<Self, Problem> {
        let (plan, report) = (plan(folder)?, folder.join(REPORT));
        // A run that was killed has no report.
        let SavedReport { conditions, scenarios } = match report.exists() {
            true => read(&report, "copy it again, or delete it: the histories are enough to judge the run")?,
            false => SavedReport::default(),
        };
        let reported = scenarios.into_iter().map(|entry| (entry.folder.clone(), entry)).collect();
        Ok(Self { folder: folder.to_owned(), plan, conditions, reported, first_waived: None })
    }

    pub(crate) fn try_waivers(&mut self, waivers: &Waivers) {
        self.plan.known = Known::resolve(&waivers.known_failing, &self.plan.suite);
        let first = std::mem::replace(&mut self.plan.unsupported, waivers.unsupported.clone());
        self.first_waived = Some(first).filter(|first| *first != waivers.unsupported);
    }

    pub(crate) fn entries(&self) -> Vec<Entry> {
        self.plan.slots.iter().map(|slot| self.judge(slot)).collect()
    }

    pub(crate) fn report(&self) -> Report {
        self.plan.report(self.conditions.clone(), self.entries())
    }

    pub(crate) fn wording(&self) -> Wording {
        Wording { again: self.plan.again.clone(), folder: self.folder.clone() }
    }

    /// A pass or a failure is never taken from the report: it has to come from the history.
    fn judge(&self, slot: &Slot) -> Entry {
        let folder = self.folder.join(slot.folder());
        let history = folder.join(HISTORY);
        let had_nothing_to_judge = |entry: &&Entry| match entry.outcome.verdict {
            Verdict::Skipped => self.first_waived.is_none() || !history.exists(),
            Verdict::Inconclusive => entry.cut_short || !history.exists(),
            Verdict::Pass | Verdict::Fail => false,
        };
        if let Some(entry) = slot.skipped().or(self.reported.get(&slot.folder()).filter(had_nothing_to_judge).cloned())
        {
            let mut claimed = self.first_waived.iter().flat_map(|first| first.difference(&self.plan.unsupported));
            return match claimed.any(|clause| slot.skip.as_ref().is_some_and(|skip| skip.contains(clause.id()))) {
                true => slot.cut_short("the run skipped it over a waiver that is gone; run it"),
                false => entry,
            };
        }
        if !history.exists() {
            return slot.cut_short("no history was saved");
        }
        let (mut setup, records) = match read_history(&history) {
            Ok((setup, _)) if setup.scenario != slot.id => {
                return slot.inconclusive(format!("its folder holds the history of {}", setup.scenario));
            }
            Ok(read) => read,
            Err(error) => return slot.inconclusive(format!("its history cannot be read: {error}")),
        };
        if self.first_waived.is_some() {
            setup.waived.clone_from(&self.plan.unsupported);
            if let Some(reason) = waived_away(&setup.targets, &setup.policy, &setup.waived) {
                return slot.skipped_for(reason);
            }
        }
        let mut outcome = judge(&setup, &records);
        attach_logs(&mut outcome.violations, &folder, &records);
        slot.entry(outcome)
    }
}

fn read<T: DeserializeOwned>(path: &Path, remedy: &'static str) -> Result<T, Problem> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }

    match parse::<Versioned>(path, remedy)?.format {
        REPORT_FORMAT => parse(path, remedy),
        format => Err(Problem::LaterFormat { path: path.to_owned(), format }),
    }
}

fn parse<T: DeserializeOwned>(path: &Path, remedy: &'static str) -> Result<T, Problem> {
    let parse = || Ok(serde_json::from_reader(BufReader::new(File::open(path)?.take(MAX_FILE_BYTES)))?);
    parse().map_err(|cause: std::io::Error| {
        let fault = match cause.kind() {
            ErrorKind::UnexpectedEof => "is cut short".to_owned(),
            ErrorKind::InvalidData => format!("is damaged ({cause})"),
            _ => format!("cannot be read ({cause})"),
        };
        Problem::Damaged { path: path.to_owned(), fault, remedy }
    })
}
