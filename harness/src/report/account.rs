//! Puts one scenario's verdict into words, the same for the terminal, JUnit and `cargo test`.

use std::path::PathBuf;

use super::{
    again::Again,
    entry::{Entry, Standing},
    words::{escape, indented, one_line},
};
use crate::model::{Clause, Evidence, Violation};

/// One bug often breaks a clause for every message of a backlog; `report.json` has them all.
const VIOLATIONS_SHOWN_PER_CLAUSE: usize = 2;

/// Guarantees come first. Among them the earliest breaches are the cause, and later ones mostly follow from them.
const CLAUSES_SHOWN_IN_FULL: usize = 2;

/// What the text about a scenario needs to know of its run.
#[derive(Clone, Debug)]
pub(crate) struct Wording {
    pub(crate) again: Again,
    pub(crate) folder: PathBuf,
}

impl Entry {
    /// The first line of the reason.
    pub(crate) fn short_reason(&self) -> String {
        escape(self.outcome.reason.as_deref().and_then(|reason| reason.lines().next()).unwrap_or_default())
    }

    pub(crate) fn violated_ids(&self) -> String {
        self.violated().iter().map(|clause| clause.id()).collect::<Vec<_>>().join(", ")
    }

    pub(crate) fn headline(&self) -> String {
        let seconds = format!("{:.1}s", self.outcome.seconds);
        let (label, detail) = match self.standing() {
            Standing::Passed => ("PASS", seconds),
            Standing::Failed => ("FAIL", self.violated_ids()),
            Standing::Known => ("KNOWN", self.violated_ids()),
            Standing::Stale => ("STALE", "passed, but is listed in known_failing".to_owned()),
            Standing::Inconclusive => ("INCONCLUSIVE", seconds),
            Standing::Skipped => ("SKIP", self.short_reason()),
        };
        format!("{label} {}    {detail}", one_line(&self.name()))
    }

    pub(super) fn notes(&self) -> String {
        self.outcome.notes.iter().map(|note| indented(2, &format!("Note: {note}"))).collect()
    }
}

impl Wording {
    /// All that there is to say about one scenario.
    pub(crate) fn account(&self, entry: &Entry) -> String {
        let mut text = entry.headline() + "\n";
        let of = |clause| entry.outcome.violations.iter().filter(|found| found.clause == clause).collect::<Vec<_>>();
        let mut clauses: Vec<_> = entry.violated().into_iter().map(|clause| (clause, of(clause))).collect();
        clauses.sort_by(|(a, first), (b, other)| {
            a.kind().cmp(&b.kind()).then(first[0].seconds().total_cmp(&other[0].seconds()))
        });
        for (index, (clause, violations)) in clauses.iter().enumerate() {
            text += &match index < CLAUSES_SHOWN_IN_FULL {
                true => breaches(*clause, violations),
                false => indented(2, &format!("Also {clause} ({}): {}", clause.kind(), violations[0].message)),
            };
        }
        if entry.standing() == Standing::Stale {
            text += "  Take it out of known_failing in the subject's file, or narrow the pattern that matches it.\n";
        }
        text += &indented(2, entry.outcome.reason.as_deref().unwrap_or_default());
        text += &entry.notes();
        if !entry.cut_short {
            text += &indented(2, &format!("Logs: {}", self.folder.join(&entry.folder).display()));
        }
        text + &indented(2, &format!("Again: {}", self.again.command(&entry.outcome.id)))
    }
}

fn breaches(clause: Clause, violations: &[&Violation]) -> String {
    let mut text = String::new();
    for violation in violations.iter().take(VIOLATIONS_SHOWN_PER_CLAUSE) {
        text += &indented(2, &format!("{clause} ({}): {}", clause.kind(), violation.message));
        text += &evidence_lines(&violation.evidence);
    }
    if let more @ 1.. = violations.len().saturating_sub(VIOLATIONS_SHOWN_PER_CLAUSE) {
        text += &format!("  And {more} more of this clause, in report.json.\n");
    }
    text + &indented(2, &violations[0].remedy)
}

pub(super) fn evidence_lines(evidence: &[Evidence]) -> String {
    let width = evidence.iter().map(|event| format!("{:.3}", event.seconds).len()).max().unwrap_or(0);
    let line = |event: &Evidence| {
        let marker = if event.here { "   <- here" } else { "" };
        format!("    {:width$.3}s  {}{marker}\n", event.seconds, one_line(&event.text))
    };
    evidence.iter().map(line).collect()
}
