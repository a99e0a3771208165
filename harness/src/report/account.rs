//! Puts one scenario's verdict into words, the same for the terminal, JUnit and `cargo test`.

use std::{collections::BTreeSet, path::PathBuf};

use super::{
    again::Again,
    entry::{Entry, Standing},
    words::{clause_ids, escape, indented, one_line},
};
use crate::model::Violation;

/// One bug often breaks a clause for every message of a backlog; `report.json` has them all.
const CAUSES_SHOWN_IN_FULL: usize = 2;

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
        clause_ids(&self.violated())
    }

    pub(crate) fn headline(&self) -> String {
        let seconds = format!("{:.1}s", self.outcome.seconds);
        let (label, detail) = match self.standing() {
            Standing::Passed => ("PASS", seconds),
            Standing::Failed if self.known_failing => {
                ("FAIL", format!("{}, which known_failing does not list for it", clause_ids(&self.unexpected)))
            }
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
        let (mut causes, mut told) = (BTreeSet::new(), BTreeSet::new());
        for violation in entry.roots().into_iter().filter(|one| causes.insert(&one.cause)).take(CAUSES_SHOWN_IN_FULL) {
            told.insert(violation.clause);
            let Violation { clause, cause, message, .. } = violation;
            text += &indented(2, &format!("{clause} ({}): {cause}. {message}", clause.kind()));
            text += &violation.in_full();
        }
        for Violation { clause, message, .. } in entry.outcome.violations.iter().filter(|one| told.insert(one.clause)) {
            text += &indented(2, &format!("Also {clause} ({}): {message}", clause.kind()));
        }
        if entry.standing() == Standing::Stale {
            text +=
                "  Take its entry out of known_failing in the subject's file: all that the entry matches has passed.\n";
        }
        text += &indented(2, entry.outcome.reason.as_deref().unwrap_or_default());
        text += &entry.notes();
        if !entry.cut_short {
            text += &indented(2, &format!("Logs: {}", self.folder.join(&entry.folder).display()));
        }
        text + &indented(2, &format!("Again: {}", self.again.command(&entry.outcome.id)))
    }
}
