//! Runs the default suite against the reference consumer, which is this same program.

use std::{env, process::ExitCode};

use ackid_harness::{SubjectError, internal};

fn main() -> Result<ExitCode, SubjectError> {
    if env::args_os().nth(1).is_some_and(|argument| argument == internal::REFERENCE_ARGUMENT) {
        return Ok(ackid_suites::reference::run());
    }
    Ok(internal::certify(&ackid_suites::scenarios(), &internal::reference_subject()?))
}
