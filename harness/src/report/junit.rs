//! A report as JUnit XML, for CI systems.

use std::time::Duration;

use quick_junit::{NonSuccessKind, SerializeError, TestCase, TestCaseStatus, TestSuite};

use super::{
    account::Wording,
    entry::{Entry, Standing},
    summary::{Conclusion, Report, SuiteShare},
    words::{escape, one_line},
};

impl Report {
    pub(crate) fn junit(&self, wording: &Wording) -> Result<String, SerializeError> {
        // Few CI systems show properties, so a partial result goes into the name as well.
        let qualifier = if self.result == Conclusion::Partial { " (partial)" } else { "" };
        let mut suite = TestSuite::new(format!("{}{qualifier}", one_line(&self.subject)));
        let SuiteShare { selected, suite: all } = self.coverage;
        let results = [
            ("result", self.result.to_string()),
            ("guarantees", self.guarantees.to_string()),
            ("policy", self.policy.to_string()),
        ];
        for (name, value) in results.into_iter().chain([("coverage", format!("{selected} of {all}"))]) {
            suite.add_property((name, value.as_str()));
        }
        for (name, value) in [("date", &self.origin.date), ("version", &self.origin.version)] {
            value.iter().for_each(|value| _ = suite.add_property((name, one_line(value).as_str())));
        }
        for waiver in &self.waivers {
            suite.add_property(("waiver", one_line(waiver).as_str()));
        }
        suite.add_test_cases(self.scenarios.iter().map(|entry| case(entry, wording)));
        if self.result == Conclusion::Inconclusive && suite.errors == 0 {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
            status.set_type("inconclusive").set_message("nothing passed");
            suite.add_test_case(TestCase::new("some scenario passes", status));
        }
        suite.time = self.conditions.seconds.and_then(duration);
        let mut report = quick_junit::Report::new("ackid");
        report.time = suite.time;
        report.add_test_suite(suite);
        report.to_string()
    }
}

fn case(entry: &Entry, wording: &Wording) -> TestCase {
    let failure = || TestCaseStatus::non_success(NonSuccessKind::Failure);
    let (mut status, kind, message) = match entry.standing() {
        Standing::Passed => (TestCaseStatus::success(), "pass", String::new()),
        Standing::Failed => (failure(), "violation", failure_message(entry)),
        Standing::Stale => (failure(), "stale", "passed, but is listed in known_failing".to_owned()),
        Standing::Known => (TestCaseStatus::skipped(), "known", format!("known failure: {}", entry.violated_ids())),
        Standing::Skipped => (TestCaseStatus::skipped(), "skipped", entry.short_reason()),
        Standing::Inconclusive => {
            (TestCaseStatus::non_success(NonSuccessKind::Error), "inconclusive", entry.short_reason())
        }
    };
    status.set_type(kind).set_message(message);
    if entry.standing() != Standing::Skipped {
        status.set_description(wording.account(entry));
    }
    let mut case = TestCase::new(one_line(&entry.name()), status);
    case.set_classname(entry.outcome.id.split('/').take(2).map(one_line).collect::<Vec<_>>().join("."));
    case.time = duration(entry.outcome.seconds);
    if entry.standing() == Standing::Passed && !entry.outcome.notes.is_empty() {
        case.set_system_out(escape(&entry.outcome.notes.join("\n")));
    }
    case
}

/// Many CI systems show the message and hide the rest.
fn failure_message(entry: &Entry) -> String {
    let roots = entry.roots();
    let first = roots.first().map(|one| escape(&format!(": {}. {}\n", one.cause, one.message)) + &one.in_full());
    entry.violated_ids() + first.unwrap_or_default().trim_end()
}

fn duration(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds).ok()
}
