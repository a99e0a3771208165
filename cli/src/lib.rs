//! Certifies a Kafka or NATS JetStream consumer from `cargo test`, against real brokers.
//!
//! Give the test target `harness = false` in `Cargo.toml`, and call [`certify`] from its `main`:
//!
//! ```no_run
//! use std::process::ExitCode;
//!
//! use ackid::{Subject, SubjectError};
//!
//! fn main() -> Result<ExitCode, SubjectError> {
//!     Ok(ackid::certify(&Subject::from_file("subject.toml")?))
//! }
//! ```

use std::process::ExitCode;

pub use ackid_harness::{Broker, Subject, SubjectError};

/// Runs the built-in suite against the subject, and returns the code for `main` to exit with.
///
/// Each scenario is a test named by its id, and the usual arguments apply: a filter, `--exact`, `--skip`, `--list`
/// and `--test-threads`. Slow scenarios need `--ignored` or `--include-ignored`. An inconclusive scenario fails;
/// a skipped one, or a known failure, is reported as ignored.
///
/// The brokers start once, on the backend that `ACKID_BACKEND` names. Histories and logs go to the folder that
/// `ACKID_OUT` names, or else to a temporary one that is kept if a test fails.
#[must_use = "return it from `main`, or failures go unnoticed"]
pub fn certify(subject: &Subject) -> ExitCode {
    ackid_harness::internal::certify(&ackid_suites::scenarios(), subject)
}
