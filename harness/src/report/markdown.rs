//! A report as Markdown, for the summary of a CI job.

use super::{
    account::Wording,
    summary::Report,
    words::{indented, literal},
};

/// Lines that are indented so far are a block of code, whatever they hold.
const CODE: usize = 4;

impl Report {
    pub(crate) fn markdown(&self, wording: &Wording) -> String {
        let section = |title: &str, text: &str| format!("\n### {}\n\n{}", literal(title), indented(CODE, text));
        let mut text = format!("## {}\n", literal(&self.last_line()));
        for (finding, number) in self.findings.iter().zip(1..) {
            text += &section(&format!("Finding {number} {}", finding.title()), &wording.details(finding));
        }
        let doubts: String =
            self.troubles().into_iter().map(|(entry, others)| wording.trouble(entry, others)).collect();
        if !doubts.is_empty() {
            text += &section("In doubt", &doubts);
        }
        text + &section("Clauses", &self.summary())
    }
}
