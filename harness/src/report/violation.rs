//! Puts one violation into words, the same for a finding and for a scenario's account.

use super::words::{indented, one_line};
use crate::model::{Evidence, Violation};

pub(super) const NO_GUESS: &str = "unknown. This history fits no pattern that Ackid knows, so it gives no guess.";

impl Violation {
    /// Why the history fits its cause.
    pub(super) fn because(&self) -> &str {
        self.diagnosis.as_ref().map_or(NO_GUESS, |diagnosis| &diagnosis.because)
    }

    /// What follows its message.
    pub(super) fn in_full(&self) -> String {
        let line = |label: &str, text: &str| match text {
            "" => String::new(),
            _ => indented(2, &format!("{label}: {}", one_line(text))),
        };
        let log = if self.log.is_empty() { "" } else { "  The service's log around then:\n" };
        [
            evidence_lines(&self.evidence),
            line("Scenario", &self.during),
            log.to_owned() + &evidence_lines(&self.log),
            line("Cause", self.because()),
            line("Change", &self.remedy),
        ]
        .concat()
    }
}

pub(super) fn evidence_lines(evidence: &[Evidence]) -> String {
    let width = evidence.iter().map(|event| format!("{:.3}", event.seconds).len()).max().unwrap_or(0);
    let line = |event: &Evidence| {
        let marker = if event.here { "   <- here" } else { "" };
        format!("    {:width$.3}s  {}{marker}\n", event.seconds, one_line(&event.text))
    };
    evidence.iter().map(line).collect()
}
