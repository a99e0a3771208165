//! `report.html`.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::{drawing, page, timeline::Timeline, verdict_cell};
use crate::{
    Verdict, history,
    report::{Entry, Report, Standing, Wording, escape, text::one_line},
};

/// A run with `--repeat` can have thousands of scenarios. Those that need attention come first.
const MAX_TIMELINES: usize = 400;

impl Report {
    /// Reads the histories in the run's folder, one at a time.
    pub(crate) fn html(&self, wording: &Wording) -> String {
        let mut entries: Vec<_> = self.scenarios.iter().collect();
        entries.sort_by_key(|entry| match entry.standing() {
            Standing::Failed | Standing::Stale => 0,
            Standing::Inconclusive => 1,
            Standing::Known => 2,
            Standing::Passed => 3,
            Standing::Skipped => 4,
        });
        let (subject, result) = (one_line(&self.subject), self.result.word());
        let body = html! {
            h1 { (subject) " " span class={ "badge " (result) } { (result) } }
            p { (self.last_line()) }
            @if let Some(stack) = &self.conditions.stack { p.quiet { "Brokers: " (escape(stack)) } }
            @if !self.waivers.is_empty() { p { "Waived: " (escape(&self.waivers.join(", "))) } }
            h2 { "Clauses" }
            (self.clause_grid())
            h2 { "Scenarios" }
            p.quiet { "Time is not to scale: long gaps are shortened. Point at a mark to read it." }
            (drawing::legend())
            @for (index, entry) in entries.into_iter().enumerate() { (scenario(entry, wording, index < MAX_TIMELINES)) }
        };
        page(&format!("{subject}: {result}"), body)
    }

    fn clause_grid(&self) -> Markup {
        let brokers: BTreeSet<_> = self.clauses.iter().map(|verdict| verdict.broker).collect();
        html! {
            table #clauses {
                tr { th { "Clause (scenarios)" } @for broker in &brokers { th { (broker) } } th {} }
                @for verdicts in self.clauses.chunk_by(|a, b| a.clause == b.clause) {
                    @let clause = verdicts[0].clause;
                    tr {
                        th title=(clause.explanation().rule) { (clause) }
                        @for &broker in &brokers { (verdict_cell(verdicts.iter().find(|verdict| verdict.broker == broker))) }
                        td {
                            @if let Some(entry) = self.scenarios.iter().find(|entry| entry.violated().contains(&clause)) {
                                a href={ "#" (entry.folder) } { (one_line(&entry.name())) }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn scenario(entry: &Entry, wording: &Wording, with_timeline: bool) -> Markup {
    let class = match (entry.standing(), entry.outcome.verdict) {
        (Standing::Known, _) => "partial",
        (Standing::Stale, _) | (_, Verdict::Fail) => "fail",
        (_, Verdict::Pass) => "pass",
        (_, Verdict::Inconclusive) => "inconclusive",
        (_, Verdict::Skipped) => "skipped",
    };
    let file = wording.folder.join(&entry.folder).join(history::FILE_NAME);
    let history = with_timeline.then(|| history::read(&file).ok()).flatten();
    let account = wording.account(entry);
    let (headline, rest) = account.split_once('\n').unwrap_or((&account, ""));
    let (label, title) = headline.split_once(' ').unwrap_or_default();
    html! {
        details.scenario open[entry.outcome.verdict == Verdict::Fail] {
            summary id=(entry.folder) { span class={ "badge " (class) } { (label) } " " (title) }
            @if let Some((setup, records)) = history {
                (drawing::draw(&Timeline::of(&setup, &records), &entry.outcome.violations))
            }
            pre { (rest) }
        }
    }
}
