//! `report.html`.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::{
    drawing,
    frame::{page, verdict_cell},
    timeline::Timeline,
};
use crate::{
    history::{HISTORY, read_history},
    report::{
        account::Wording,
        entry::{Entry, Standing},
        findings::Finding,
        summary::Report,
        violation::evidence_lines,
        words::{counted, escape, one_line},
    },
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
        let (subject, result) = (one_line(&self.subject), self.result);
        let body = html! {
            h1 { (subject) " " span class={ "badge " (result) } { (result) } }
            p #results {
                @for (_, title, result) in self.results_by_kind() { (title) ": " span class={ "badge " (result) } { (result) } " " }
            }
            p { (self.last_line()) }
            @if !self.waivers.is_empty() { p { "Waived: " (self.waived()) } }
            h2 { "Findings" }
            @if self.findings.is_empty() { p.quiet { "None." } }
            @for one in &self.findings { (finding(one)) }
            @for (entry, others) in self.troubles() {
                pre { (wording.account(entry)) @if others > 0 { "  And " (others) " more for the same reason." } }
            }
            (self.excused_repeats())
            h2 { "Clauses" }
            (self.clause_grid())
            h2 { "Scenarios" }
            @if let Some(stack) = &self.conditions.stack { p.quiet { "Brokers: " (escape(stack)) } }
            p.quiet { "Time is not to scale: long gaps are shortened. Point at a mark to read it." }
            (drawing::legend())
            @for (index, entry) in entries.into_iter().enumerate() {
                @let is_example = self.findings.iter().any(|finding| finding.example.folder == entry.folder);
                (scenario(entry, wording, is_example, is_example || index < MAX_TIMELINES))
            }
        };
        page(&format!("{subject}: {result}"), body)
    }

    fn excused_repeats(&self) -> Markup {
        let mut entries = self.scenarios.iter().filter(|entry| !entry.outcome.excused.is_empty()).peekable();
        html! {
            @if entries.peek().is_some() {
                h2 { "Excused repeats" }
                p.quiet { "At-least-once delivery allows a repeat that Ackid or the broker brought about." }
            }
            @for entry in entries {
                details.excused {
                    summary { (one_line(&entry.name())) ": " (counted(entry.outcome.excused.len(), "repeat")) }
                    table {
                        tr { th { "Time" } th { "Repeat" } th { "Cause" } }
                        @for repeat in &entry.outcome.excused {
                            tr { td { (format!("{:.3} s", repeat.seconds)) } td { (escape(&repeat.message)) } td { (escape(&repeat.cause)) } }
                        }
                    }
                }
            }
        }
    }

    fn clause_grid(&self) -> Markup {
        let brokers: BTreeSet<_> = self.clauses.iter().map(|verdict| verdict.broker).collect();
        html! {
            table #clauses {
                @for (kind, title, _) in self.results_by_kind() {
                    tr { th { (title) " (scenarios)" } @for broker in &brokers { th { (broker) } } th {} }
                    @for verdicts in self.clauses.chunk_by(|a, b| a.clause == b.clause).filter(|row| row[0].kind == kind) {
                        @let clause = verdicts[0].clause;
                        tr {
                            td title=(clause.explanation().rule) { (clause) }
                            @for &broker in &brokers { (verdict_cell(verdicts.iter().find(|verdict| verdict.broker == broker))) }
                            td {
                                @if let Some(entry) = self.scenarios.iter().find(|entry| entry.outcome.violates(clause)) {
                                    a href={ "#" (entry.folder) } { (one_line(&entry.name())) }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn finding(finding: &Finding) -> Markup {
    let (example, violation) = (&finding.example, &finding.example.violation);
    html! {
        section.finding {
            h3 { span class={ "badge " (finding.kind) } { (finding.kind) } " " (escape(&finding.cause)) }
            p { code { (finding.clause) } ": " (finding.clause.explanation().rule) " " (escape(&finding.reach())) }
            p { "Example, from " a href={ "#" (example.folder) } { (one_line(&example.id)) } ": " (escape(&violation.message)) }
            pre { (evidence_lines(&violation.evidence)) }
            @if !violation.during.is_empty() { p { strong { "Scenario: " } (escape(&violation.during)) } }
            @if !violation.log.is_empty() {
                p { strong { "The service's log around then:" } }
                pre { (evidence_lines(&violation.log)) }
            }
            p { strong { "Cause: " } (escape(violation.because())) }
            @if !finding.remedy.is_empty() { p { strong { "Change: " } (escape(&finding.remedy)) } }
            p { strong { "Again: " } code { (escape(&finding.again)) } }
        }
    }
}

fn scenario(entry: &Entry, wording: &Wording, is_open: bool, with_timeline: bool) -> Markup {
    let file = wording.folder.join(&entry.folder).join(HISTORY);
    let history = with_timeline.then(|| read_history(&file).ok()).flatten();
    let account = wording.account(entry);
    let (headline, rest) = account.split_once('\n').unwrap_or((&account, ""));
    let (label, title) = headline.split_once(' ').unwrap_or_default();
    html! {
        details.scenario open[is_open] {
            summary id=(entry.folder) { span class={ "badge " (label.to_lowercase()) } { (label) } " " (title) }
            @if let Some((setup, records)) = history {
                (drawing::draw(&Timeline::of(&setup, &records), &entry.outcome.violations))
            }
            pre { (rest) }
        }
    }
}
