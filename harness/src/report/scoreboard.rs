//! Sets runs side by side, in Markdown and in HTML.

use std::collections::BTreeSet;

use maud::html;

use super::{
    changes::Changes,
    clauses::{ClauseResult, ClauseVerdict, cell},
    entry::Standing,
    html::{page, verdict_cell},
    summary::{KindResult, Report},
    words::{literal, one_line},
};
use crate::model::{Broker, Clause};

const HEADINGS: [&str; 11] = [
    "Subject",
    "Broker",
    "Result",
    "Guarantees",
    "Policy",
    "Passed",
    "Failed",
    "Skipped",
    "Inconclusive",
    "Violated",
    "Not claimed",
];
const CAVEAT: &str =
    "Failed includes known failures. Result is that of the whole run, and the other columns are for that broker.";

/// One run on one broker.
struct Contestant<'a> {
    /// The subject's name, with the run's folder if another run has that name too.
    label: String,
    report: &'a Report,
    broker: Broker,
}

pub(crate) struct Scoreboard<'a> {
    contestants: Vec<Contestant<'a>>,
    /// If there are two runs.
    pub(crate) changes: Option<Changes>,
}

impl Contestant<'_> {
    fn verdicts(&self) -> impl Iterator<Item = &ClauseVerdict> {
        self.report.clauses.iter().filter(|verdict| verdict.broker == self.broker)
    }

    fn verdict(&self, clause: Clause) -> Option<&ClauseVerdict> {
        self.verdicts().find(|verdict| verdict.clause == clause)
    }

    fn title(&self) -> String {
        format!("{} on {}", self.label, self.broker)
    }

    fn row(&self) -> [String; 11] {
        let count = |wanted: &[Standing]| {
            let own = self.report.scenarios.iter().filter(|entry| entry.outcome.broker == self.broker);
            own.filter(|entry| wanted.contains(&entry.standing())).count().to_string()
        };
        let clauses = |finding| {
            let found = self.verdicts().filter(|verdict| verdict.verdict == finding);
            found.map(|verdict| verdict.clause.id()).collect::<Vec<_>>().join(", ")
        };
        let [guarantees, policy] = KindResult::of(&self.report.clauses, &self.report.scenarios, |on| on == self.broker);
        [
            self.label.clone(),
            self.broker.to_string(),
            self.report.result.to_string(),
            guarantees.to_string(),
            policy.to_string(),
            count(&[Standing::Passed, Standing::Stale]),
            count(&[Standing::Failed, Standing::Known]),
            count(&[Standing::Skipped]),
            count(&[Standing::Inconclusive]),
            clauses(ClauseResult::Fail),
            clauses(ClauseResult::Waived),
        ]
    }
}

impl<'a> Scoreboard<'a> {
    /// Broker by broker, in the order given. Each run comes with its folder.
    pub(crate) fn of(runs: &'a [(String, Report)]) -> Self {
        let label = |(folder, report): &(String, Report)| {
            let has_namesake = runs.iter().filter(|(_, other)| other.subject == report.subject).count() > 1;
            one_line(&if has_namesake { format!("{} ({folder})", report.subject) } else { report.subject.clone() })
        };
        let on = |broker| {
            let own = runs.iter().filter(move |(_, run)| run.scenarios.iter().any(|one| one.outcome.broker == broker));
            own.map(move |run| Contestant { label: label(run), report: &run.1, broker })
        };
        let changes = if let [before, after] = runs { Some(Changes::of([before, after])) } else { None };
        Self { contestants: Broker::ALL.into_iter().flat_map(on).collect(), changes }
    }

    fn clauses(&self) -> impl Iterator<Item = Clause> {
        let clauses =
            self.contestants.iter().flat_map(Contestant::verdicts).map(|verdict| (verdict.kind, verdict.clause));
        clauses.collect::<BTreeSet<_>>().into_iter().map(|(_, clause)| clause)
    }

    pub(crate) fn summary_markdown(&self) -> String {
        let rows = self.contestants.iter().map(|contestant| contestant.row().into());
        format!("{}\n{CAVEAT}\n{}", markdown_table(HEADINGS.map(str::to_owned).into(), rows), self.changes_markdown())
    }

    fn changes_markdown(&self) -> String {
        let Some(Changes { runs, lists, .. }) = &self.changes else { return String::new() };
        let items = |items: &[String]| items.iter().map(|item| format!("- {}\n", literal(item))).collect::<String>();
        let lists = lists
            .iter()
            .map(|(heading, own)| format!("\n### {heading}\n{}{}", if own.is_empty() { "" } else { "\n" }, items(own)));
        format!("\n## Changes\n\n{}{}", items(runs), lists.collect::<String>())
    }

    pub(crate) fn markdown(&self) -> String {
        let headings =
            ["Clause (scenarios)".to_owned()].into_iter().chain(self.contestants.iter().map(Contestant::title));
        let rows = self.clauses().map(|clause| {
            let cells =
                self.contestants.iter().map(|contestant| contestant.verdict(clause).map(cell).unwrap_or_default());
            [clause.to_string()].into_iter().chain(cells).collect()
        });
        format!(
            "# Scoreboard\n\n{}\n## By clause\n\n{}",
            self.summary_markdown(),
            markdown_table(headings.collect(), rows)
        )
    }

    pub(crate) fn html(&self) -> String {
        let body = html! {
            h1 { "Scoreboard" }
            table #subjects {
                tr { @for heading in HEADINGS { th { (heading) } } }
                @for contestant in &self.contestants {
                    @let [subject, broker, result, rest @ ..] = contestant.row();
                    tr { th { (subject) } td { (broker) } td class=(result) { (result) } @for text in rest { td { (text) } } }
                }
            }
            p.quiet { (CAVEAT) }
            @if let Some(Changes { runs, lists, .. }) = &self.changes {
                h2 { "Changes" }
                @for run in runs { p { (run) } }
                @for (heading, items) in lists { h3 { (heading) } ul { @for item in items { li { (item) } } } }
            }
            h2 { "By clause" }
            .wide {
                table #clauses {
                    tr { th { "Clause (scenarios)" } @for contestant in &self.contestants { th { (contestant.title()) } } }
                    @for clause in self.clauses() {
                        tr {
                            th title=(clause.explanation().rule) { (clause) }
                            @for contestant in &self.contestants { (verdict_cell(contestant.verdict(clause))) }
                        }
                    }
                }
            }
        };
        page("Ackid scoreboard", body)
    }
}

fn markdown_table(headings: Vec<String>, rows: impl Iterator<Item = Vec<String>>) -> String {
    let rule = format!("|{}\n", "---|".repeat(headings.len()));
    let line = |cells: Vec<String>| {
        format!("| {} |\n", cells.iter().map(|cell| literal(cell)).collect::<Vec<_>>().join(" | "))
    };
    line(headings) + &rule + &rows.map(line).collect::<String>()
}
