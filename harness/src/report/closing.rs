//! Puts a whole run into words: its findings, what is in doubt, and its result.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    account::Wording,
    clauses::{ClauseResult, cell},
    entry::{Entry, Standing},
    findings::Finding,
    summary::{Conclusion, Report, SuiteShare},
    words::{clause_ids, counted, indented, one_line},
};

/// `report.json` names them all.
const SCENARIOS_NAMED: usize = 3;

impl Wording {
    /// What follows the scenarios' headlines.
    pub(crate) fn ending(&self, report: &Report) -> String {
        let findings = report.findings.iter().enumerate();
        let mut text: String = findings
            .map(|(index, one)| format!("\nFINDING {} {}\n{}", index + 1, one.title(), self.details(one)))
            .collect();
        for (entry, others) in report.troubles() {
            text += &format!("\n{}", self.trouble(entry, others));
        }
        format!("{text}\n{}", report.summary())
    }

    pub(super) fn trouble(&self, entry: &Entry, others: usize) -> String {
        let more = (others > 0).then(|| format!("  And {others} more inconclusive for the same reason.\n"));
        self.account(entry) + &more.unwrap_or_default()
    }

    pub(super) fn details(&self, finding: &Finding) -> String {
        let Finding { example, again, .. } = finding;
        indented(2, &format!("{}\nExample, from {}: {}", finding.reach(), example.id, example.violation.message))
            + &example.violation.in_full()
            + &indented(2, &format!("Logs: {}\nAgain: {again}", self.folder.join(&example.folder).display()))
    }
}

impl Finding {
    pub(super) fn title(&self) -> String {
        format!("({}, {}): {}", self.kind, self.clause, one_line(&self.cause))
    }

    /// Where it shows, and what else it breaks.
    pub(super) fn reach(&self) -> String {
        let named: Vec<_> = self.scenarios.iter().take(SCENARIOS_NAMED).map(String::as_str).collect();
        let more = match self.scenarios.len() - named.len() {
            0 => String::new(),
            others => format!(" and {others} more"),
        };
        let mut text = format!("Shown by {}: {}{more}.", counted(self.scenarios.len(), "scenario"), named.join(", "));
        if !self.consequences.is_empty() {
            text += &format!(" It also breaks {}.", clause_ids(&self.consequences));
        }
        text
    }
}

impl Report {
    /// The scenarios that need attention and show no finding, each with how many others share its reason. A broker
    /// that died, or a subject that cannot start, gives every scenario the same one.
    pub(super) fn troubles(&self) -> Vec<(&Entry, usize)> {
        let mut groups: Vec<(&Entry, usize)> = Vec::new();
        let is_troubled = |entry: &&Entry| matches!(entry.standing(), Standing::Stale | Standing::Inconclusive);
        for entry in self.scenarios.iter().filter(is_troubled).filter(|entry| !entry.cut_short) {
            let reason = entry.outcome.reason.as_ref();
            match groups.iter_mut().find(|(first, _)| reason.is_some() && first.outcome.reason.as_ref() == reason) {
                Some((_, others)) => *others += 1,
                None => groups.push((entry, 0)),
            }
        }
        groups
    }

    /// The clause table, the counts and the conclusion.
    pub(crate) fn summary(&self) -> String {
        let mut text = self.clause_tables();
        let mut unfinished = BTreeMap::<_, usize>::new();
        for entry in self.scenarios.iter().filter(|entry| entry.cut_short) {
            *unfinished.entry(entry.short_reason()).or_default() += 1;
        }
        for (reason, count) in unfinished {
            text += &format!("{count} did not finish: {reason}\n");
        }
        if !self.waivers.is_empty() {
            text += &format!("Waived: {}\n", self.waived());
        }
        let excused: usize = self.scenarios.iter().map(|entry| entry.outcome.excused.len()).sum();
        if excused > 0 {
            text += &format!("Excused: {}, each with its cause in report.html\n", counted(excused, "repeat"));
        }
        text.extend(self.results_by_kind().map(|(_, title, result)| format!("{title}: {result}\n")));
        text + &self.last_line() + "\n"
    }

    /// Each waiver, and for a clause how often it was needed.
    pub(super) fn waived(&self) -> String {
        let waivers = self.waivers.iter().map(|waiver| {
            let uses = self.scenarios.iter().filter(|one| one.outcome.waived.keys().any(|own| own.id() == waiver));
            match uses.count() {
                0 => one_line(waiver),
                count => format!("{waiver} (broken in {})", counted(count, "scenario")),
            }
        });
        waivers.collect::<Vec<_>>().join(", ")
    }

    /// Clauses untested on every broker are only counted, or a run of one scenario would drown in them.
    fn clause_tables(&self) -> String {
        let brokers: BTreeSet<_> = self.clauses.iter().map(|verdict| verdict.broker).collect();
        let row = |first: &str, cells: Vec<String>| {
            let cells: String = cells.iter().map(|cell| format!("{cell:<22}")).collect();
            format!("{}\n", format!("{first:<32}{cells}").trim_end())
        };
        let (tested, untested): (Vec<_>, Vec<_>) = self
            .clauses
            .chunk_by(|a, b| a.clause == b.clause)
            .partition(|verdicts| verdicts.iter().any(|verdict| verdict.verdict != ClauseResult::Untested));
        if tested.is_empty() {
            return String::new();
        }
        let mut text = String::new();
        for (kind, title, _) in self.results_by_kind() {
            for (index, verdicts) in tested.iter().filter(|verdicts| verdicts[0].kind == kind).enumerate() {
                if index == 0 {
                    text += &row(&format!("{title} (scenarios)"), brokers.iter().map(ToString::to_string).collect());
                }
                let on = |broker| verdicts.iter().find(|verdict| verdict.broker == broker).map_or("-".to_owned(), cell);
                text += &row(&format!("  {}", verdicts[0].clause), brokers.iter().copied().map(on).collect());
            }
        }
        let untested: Vec<_> = untested.iter().map(|verdicts| verdicts[0].clause.id()).collect();
        match untested.len() {
            0 => {}
            1..=5 => text += &format!("Untested: {}\n", untested.join(", ")),
            count => text += &format!("Untested: {count} more clauses, listed in report.json\n"),
        }
        text + "\n"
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
        let SuiteShare { selected, suite } = self.coverage;
        let part = match selected {
            _ if self.coverage.is_whole() && self.result == Conclusion::Passed => {
                "; this covers only the clauses that a store shows".to_owned()
            }
            _ if self.coverage.is_whole() => String::new(),
            0 => "; this covers none of the suite's scenarios".to_owned(),
            _ => format!("; this covers {selected} of the suite's {suite} scenarios"),
        };
        format!("Result for {}: {}{why} ({}{time}){part}", one_line(&self.subject), self.result, counts.join(", "))
    }
}
