//! Certifies the consumer: every Ackid scenario is one test.

use std::process::ExitCode;

use ackid::{Subject, SubjectError};

fn main() -> Result<ExitCode, SubjectError> {
    Ok(ackid::certify(&Subject::from_file("subject.toml")?))
}
