//! What has changed from one run to another, scenario by scenario.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    summary::{Conclusion, Report},
    words::{clause_ids, counted, one_line},
};
use crate::model::{Clause, Verdict, Violation, unexpected};

/// `report.json` of each run names them all.
const OTHERS_NAMED: usize = 5;

pub(crate) struct Changes {
    /// Which run is which.
    pub(super) runs: [String; 2],
    /// Each with a heading. Those with nothing in them are left out, but for the first two.
    pub(super) lists: Vec<(String, Vec<String>)>,
    gate: Conclusion,
}

/// What a run showed of one scenario, over all its repetitions.
#[derive(Default)]
struct Showing<'a> {
    violations: Vec<&'a Violation>,
    verdicts: Vec<Verdict>,
}

impl Showing<'_> {
    fn violated(&self) -> BTreeSet<Clause> {
        self.violations.iter().map(|violation| violation.clause).collect()
    }

    fn has(&self, verdict: Verdict) -> bool {
        self.verdicts.contains(&verdict)
    }

    fn is_only(&self, verdict: Verdict) -> bool {
        self.verdicts.iter().all(|own| *own == verdict)
    }
}

fn showings(report: &Report) -> BTreeMap<&str, Showing<'_>> {
    let mut showings: BTreeMap<_, Showing> = BTreeMap::new();
    for outcome in report.scenarios.iter().map(|entry| &entry.outcome) {
        let showing = showings.entry(outcome.id.as_str()).or_default();
        showing.violations.extend(&outcome.violations);
        showing.verdicts.push(outcome.verdict);
    }
    showings
}

impl Changes {
    pub(super) fn of([before, after]: [&(String, Report); 2]) -> Self {
        let (old, new, none) = (showings(&before.1), showings(&after.1), Showing::default());
        let (mut failures, mut fixes, mut doubts, mut skips) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (id, now) in &new {
            let (id, earlier) = (one_line(id), old.get(id).unwrap_or(&none));
            let fresh = unexpected(&now.violated(), &earlier.violated());
            let own = now.violations.iter().filter(|violation| fresh.contains(&violation.clause));
            if let Some(first) = own.min_by_key(|violation| violation.diagnosis.is_none()) {
                failures.push(format!("{id} ({}). {}", clause_ids(&fresh), one_line(&first.cause)));
            } else if now.has(Verdict::Inconclusive) && !earlier.has(Verdict::Inconclusive) {
                doubts.push(id);
            } else if now.is_only(Verdict::Pass) && earlier.has(Verdict::Fail) {
                fixes.push(format!("{id} ({})", clause_ids(&earlier.violated())));
            } else if now.is_only(Verdict::Skipped) && (earlier.has(Verdict::Pass) || earlier.has(Verdict::Fail)) {
                skips.push(id);
            }
        }
        let has_verdict = new.values().any(|now| now.has(Verdict::Pass) || now.has(Verdict::Fail));
        let gate = match (failures.is_empty(), doubts.is_empty() && has_verdict) {
            (false, _) => Conclusion::Failed,
            (true, false) => Conclusion::Inconclusive,
            (true, true) => Conclusion::Passed,
        };
        let only = |one: &BTreeMap<&str, Showing>, other: &BTreeMap<&str, Showing>| {
            one.keys().filter(|id| !other.contains_key(*id)).map(|id| one_line(id)).collect()
        };
        let heading = |title: &str, items: &[String]| format!("{title}: {}", counted(items.len(), "scenario"));
        let mut lists = vec![(heading("Newly failing", &failures), failures), (heading("Fixed", &fixes), fixes)];
        for (title, mut items) in [
            ("Newly inconclusive", doubts),
            ("Newly skipped", skips),
            ("The scenarios differ. Only in the run before", only(&old, &new)),
            ("The scenarios differ. Only in the run after", only(&new, &old)),
        ] {
            let (heading, more) = (heading(title, &items), items.len().saturating_sub(OTHERS_NAMED));
            items.truncate(OTHERS_NAMED);
            items.extend((more > 0).then(|| format!("and {more} more")));
            lists.extend((!items.is_empty()).then_some((heading, items)));
        }
        Self { runs: [("Before", before), ("After", after)].map(|(role, run)| label(role, run)), lists, gate }
    }

    /// For `--fail-on-new`. What can no longer be told is not taken for unchanged.
    pub(crate) fn exit_code(&self) -> u8 {
        self.gate.exit_code()
    }
}

fn label(role: &str, (folder, report): &(String, Report)) -> String {
    let date = report.origin.date.iter().map(|date| format!(", {}", date.replace('T', " ").replace('Z', " UTC")));
    let version = report.origin.version.iter().map(|version| format!(", Ackid {version}"));
    one_line(&format!("{role}: {folder} ({}{})", report.subject, date.chain(version).collect::<String>()))
}
