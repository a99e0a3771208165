//! The names of the files in a run's folder.

pub(crate) const PLAN: &str = "ackid-plan.json";
pub(crate) const REPORT: &str = "report.json";
pub(crate) const BROKER_LOGS: &str = "broker-logs";
pub(crate) const DRAFT: &str = "ackid-draft";
pub(crate) const PAGE: &str = "report.html";
pub(crate) const JUNIT: &str = "junit.xml";
pub(crate) const REPORTS: [&str; 3] = [REPORT, PAGE, JUNIT];
