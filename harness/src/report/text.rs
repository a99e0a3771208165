//! Puts verdicts into words, the same for the terminal, JUnit and `cargo test`.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use serde::{Deserialize, Serialize};

use super::{
    Conclusion, Entry, Report, Standing,
    clauses::{ClauseVerdict, Finding},
};
use crate::{clause::Clause, outcome::Violation};

/// One bug often breaks a clause for every message of a backlog; `report.json` has them all.
const VIOLATIONS_SHOWN_PER_CLAUSE: usize = 2;

/// The earliest breaches are the cause, and later ones mostly follow from them.
const CLAUSES_SHOWN_IN_FULL: usize = 2;

/// The command that runs one scenario again: the words around its id.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Again {
    pub(crate) before: Vec<String>,
    pub(crate) after: Vec<String>,
}

impl Again {
    fn command(&self, id: &str) -> String {
        let words = self.before.iter().map(String::as_str).chain([id]).chain(self.after.iter().map(String::as_str));
        // Quoting fails only on a NUL character, which no argument or file name can hold.
        shlex::try_join(words).unwrap_or_default()
    }
}

/// What the text about a scenario needs to know of its run.
#[derive(Clone, Debug)]
pub(crate) struct Wording {
    pub(crate) again: Again,
    pub(crate) folder: PathBuf,
}

/// Such as `1 step` and `2 steps`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Spells out what would steer a terminal, reorder a line or be illegal in XML. Tabs and line feeds stay.
pub(crate) fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\t' | '\n' => escaped.push(character),
            '\0'..='\x1f'
            | '\x7f'..='\u{9f}'
            | '\u{2028}'..='\u{202e}'
            | '\u{2066}'..='\u{2069}'
            | '\u{fffe}'
            | '\u{ffff}' => escaped.extend(character.escape_default()),
            _ => escaped.push(character),
        }
    }
    escaped
}

pub(super) fn one_line(text: &str) -> String {
    escape(text).replace('\n', "\\n")
}

/// Every line is indented, so that none of a subject's can pass for a verdict.
fn indented(depth: usize, text: &str) -> String {
    text.lines().map(|line| format!("{:depth$}{}\n", "", escape(line))).collect()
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

    fn shares_doubt_with(&self, other: &Self) -> bool {
        [self, other].iter().all(|entry| entry.standing() == Standing::Inconclusive)
            && self.outcome.reason == other.outcome.reason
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
        clauses.sort_by(|(_, a), (_, b)| a[0].seconds().total_cmp(&b[0].seconds()));
        for (index, (clause, violations)) in clauses.iter().enumerate() {
            text += &match index < CLAUSES_SHOWN_IN_FULL {
                true => breaches(*clause, violations, clauses.len() > 1),
                false => indented(2, &format!("Also {clause}: {}", violations[0].message)),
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

    /// What follows the scenarios' headlines: each one that needs attention in full, then the summary.
    pub(crate) fn ending(&self, report: &Report) -> String {
        let troubled = |entry: &&Entry| entry.fails_the_run() || entry.standing() == Standing::Inconclusive;
        // A broker that died, or a subject that cannot start, gives every scenario the same reason.
        let mut groups: Vec<Vec<&Entry>> = Vec::new();
        for entry in report.scenarios.iter().filter(troubled).filter(|entry| !entry.cut_short) {
            match groups.iter_mut().find(|group| group[0].shares_doubt_with(entry)) {
                Some(group) => group.push(entry),
                None => groups.push(vec![entry]),
            }
        }
        let mut text = String::new();
        for group in groups {
            text += &format!("\n{}", self.account(group[0]));
            if group.len() > 1 {
                text += &format!("  And {} more inconclusive for the same reason.\n", group.len() - 1);
            }
        }
        format!("{text}\n{}", report.summary())
    }
}

fn breaches(clause: Clause, violations: &[&Violation], labelled: bool) -> String {
    let label = if labelled { format!("{clause}: ") } else { String::new() };
    let mut text = String::new();
    for violation in violations.iter().take(VIOLATIONS_SHOWN_PER_CLAUSE) {
        text += &indented(2, &format!("{label}{}", violation.message));
        let width = violation.evidence.iter().map(|event| format!("{:.3}", event.seconds).len()).max().unwrap_or(0);
        for event in &violation.evidence {
            let marker = if event.here { "   <- here" } else { "" };
            text += &format!("    {:width$.3}s  {}{marker}\n", event.seconds, one_line(&event.text));
        }
    }
    if let more @ 1.. = violations.len().saturating_sub(VIOLATIONS_SHOWN_PER_CLAUSE) {
        text += &format!("  And {more} more of this clause, in report.json.\n");
    }
    text + &indented(2, clause.remedy())
}

impl Report {
    /// The clause table, the counts and the conclusion.
    pub(crate) fn summary(&self) -> String {
        let mut text = self.clause_table();
        let mut unfinished = BTreeMap::<_, usize>::new();
        for entry in self.scenarios.iter().filter(|entry| entry.cut_short) {
            *unfinished.entry(entry.short_reason()).or_default() += 1;
        }
        for (reason, count) in unfinished {
            text += &format!("{count} did not finish: {reason}\n");
        }
        if !self.waivers.is_empty() {
            text += &format!("Waived: {}\n", one_line(&self.waivers.join(", ")));
        }
        text + &self.last_line() + "\n"
    }

    fn count(&self, standing: Standing) -> usize {
        self.scenarios.iter().filter(|entry| entry.standing() == standing).count()
    }

    pub(super) fn last_line(&self) -> String {
        let counts = [
            (Standing::Passed, "passed"),
            (Standing::Failed, "failed"),
            (Standing::Stale, "passed though known to fail"),
            (Standing::Known, "failed as known"),
            (Standing::Inconclusive, "inconclusive"),
            (Standing::Skipped, "skipped"),
        ];
        let counts = counts.iter().filter(|(standing, _)| *standing == Standing::Passed || self.count(*standing) > 0);
        let counts: Vec<_> = counts.map(|(standing, words)| format!("{} {words}", self.count(*standing))).collect();
        let time = self.conditions.seconds.map(|seconds| format!(" in {seconds:.1}s")).unwrap_or_default();
        let nothing_passed = self.result == Conclusion::Inconclusive && self.count(Standing::Inconclusive) == 0;
        let why = if nothing_passed { ", as nothing passed" } else { "" };
        format!("Result for {}: {}{why} ({}{time})", one_line(&self.subject), self.result.word(), counts.join(", "))
    }

    /// Clauses untested on every broker are only counted, or a run of one scenario would drown in them.
    fn clause_table(&self) -> String {
        let brokers: BTreeSet<_> = self.clauses.iter().map(|verdict| verdict.broker).collect();
        let row = |first: &str, cells: Vec<String>| {
            let cells: String = cells.iter().map(|cell| format!("{cell:<22}")).collect();
            format!("{}\n", format!("{first:<32}{cells}").trim_end())
        };
        let (tested, untested): (Vec<_>, Vec<_>) = self
            .clauses
            .chunk_by(|a, b| a.clause == b.clause)
            .partition(|verdicts| verdicts.iter().any(|verdict| verdict.verdict != Finding::Untested));
        if tested.is_empty() {
            return String::new();
        }
        let mut text = row("Clause (scenarios)", brokers.iter().map(ToString::to_string).collect());
        for verdicts in tested {
            let on = |broker| verdicts.iter().find(|verdict| verdict.broker == broker).map_or("-".to_owned(), cell);
            text += &row(&format!("  {}", verdicts[0].clause), brokers.iter().copied().map(on).collect());
        }
        let untested: Vec<_> = untested.iter().map(|verdicts| verdicts[0].clause.id()).collect();
        match untested.len() {
            0 => {}
            1..=5 => text += &format!("  untested: {}\n", untested.join(", ")),
            count => text += &format!("  untested: {count} more clauses, listed in report.json\n"),
        }
        text + "\n"
    }
}

pub(super) fn cell(verdict: &ClauseVerdict) -> String {
    match verdict.verdict {
        Finding::Pass => format!("pass ({})", verdict.held),
        Finding::Fail if verdict.known == verdict.violated => format!("fail ({}, known)", verdict.violated),
        Finding::Fail => format!("FAIL ({})", verdict.violated),
        Finding::Waived => "waived".to_owned(),
        Finding::Untested => "untested".to_owned(),
    }
}
