//! The subject of a command, and how many scenarios it can run at once.

use std::{
    env,
    num::NonZero,
    path::{Path, PathBuf},
    thread,
};

use crate::{
    model::{Broker, Nodes},
    subject::{Subject, SubjectError, Tls},
};

/// The argument with which a program starts itself as the reference consumer.
pub const REFERENCE_ARGUMENT: &str = "reference-consumer";

/// The reference consumer: this very program, started with [`REFERENCE_ARGUMENT`].
pub fn reference_subject() -> Result<Subject, SubjectError> {
    let program = env::current_exe().map(PathBuf::into_os_string).ok().or_else(|| env::args_os().next());
    let mut subject =
        Subject::command("reference", &Broker::ALL, [program.unwrap_or_default(), REFERENCE_ARGUMENT.into()])?;
    (subject.is_reference, subject.tls) = (true, Some(Tls::Supported));
    Ok(subject)
}

pub(crate) fn read_subject(file: Option<&Path>) -> Result<Subject, SubjectError> {
    file.map_or_else(reference_subject, Subject::from_file)
}

/// Scenarios mostly wait, so many more run at once than there are cores.
pub(crate) fn default_jobs() -> usize {
    (16 * thread::available_parallelism().map_or(1, NonZero::get)).min(64)
}

pub(crate) fn jobs_for(subject: &Subject, nodes: Nodes) -> usize {
    if subject.habits.values().any(|habits| habits.runs_alone && !habits.is_exclusive) {
        1
    } else {
        default_jobs() / nodes.count()
    }
}
