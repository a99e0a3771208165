//! What stops a command from giving verdicts, and the exit code for it.

use std::{
    io,
    path::{Path, PathBuf},
    process::ExitCode,
};

use crate::{
    input::InputError, model::UnknownClause, report::complain, scenario::ScenarioError, subject::SubjectError,
};

/// Why a command gave no verdicts.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct SessionError(#[from] pub(crate) Problem);

#[derive(Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error(transparent)]
    Scenario(#[from] ScenarioError),
    #[error(transparent)]
    Subject(#[from] SubjectError),
    #[error(transparent)]
    Clause(#[from] UnknownClause),
    /// Input that only one command reads.
    #[error(transparent)]
    Refused(Box<dyn std::error::Error + Send + Sync>),
    #[error("two subjects are called {0:?}: give each a name of its own")]
    DuplicateSubject(String),
    #[error("{0} messages of this size pass the limit of {1} GiB; lower --messages, --rate, --duration or --size")]
    TooMuch(u32, u64),
    #[error(transparent)]
    Glob(#[from] globset::Error),
    #[error("--scenarios: {0}")]
    Walk(#[from] walkdir::Error),
    #[error("{}: holds no scenario; --scenarios takes a .toml file, or a folder of them", .0.display())]
    NoScenarios(PathBuf),
    #[error("two scenarios have the id {0:?}: rename one of the files")]
    DuplicateId(String),
    #[error("{0} matches no scenario; ids are BROKER/AREA/NAME, and `ackid list` shows them")]
    NoMatch(String),
    #[error("{0} is no clause and matches no scenario; `ackid explain` and `ackid list` show them")]
    Unexplained(String),
    #[error("{0} failed in that run, and is not among these scenarios; give the same --scenarios")]
    NotInSuite(String),
    #[error("no scenario is left to run: {0}")]
    NothingLeft(String),
    #[error("{0} runs on a cluster; add --nodes 3")]
    NeedsCluster(String),
    #[error("ACKID_BACKEND: {0}")]
    Backend(String),
    #[error("{}: cannot be written: {cause}; choose another place", path.display())]
    Unwritable { path: PathBuf, cause: io::Error },
    #[error("{}: is not from an earlier run, and this one would replace it; move it, or choose another folder", .0.display())]
    InTheWay(PathBuf),
    #[error("{}: another run is using this folder; wait for it, or choose another", .0.display())]
    InUse(PathBuf),
    #[error("{}: is not a saved run: {cause}; name the folder that `ackid run` wrote", path.display())]
    NotARun { path: PathBuf, cause: String },
    #[error("{}: {fault}; {remedy}", path.display())]
    Damaged { path: PathBuf, fault: String, remedy: &'static str },
    #[error("{}: has format {format}, which this version of Ackid does not read; upgrade Ackid", path.display())]
    LaterFormat { path: PathBuf, format: u32 },
    #[error("cannot start threads or watch for signals: {0}; check this machine's limits with `ulimit -a`")]
    System(io::Error),
    #[error("{0}")]
    Stack(String),
}

impl Problem {
    pub(crate) fn unwritable(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Unwritable { path: path.to_owned(), cause }
    }

    pub(crate) fn exit_code(&self) -> u8 {
        if matches!(self, Self::System(_) | Self::Stack(_)) { 3 } else { 2 }
    }
}

pub(crate) fn exit(result: Result<u8, Problem>) -> ExitCode {
    ExitCode::from(result.unwrap_or_else(|problem| {
        complain(&problem);
        problem.exit_code()
    }))
}
