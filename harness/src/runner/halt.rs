//! Why a scenario's steps stop before their end.

use std::io;

use crate::{model::Time, rig::StackError};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Halt {
    /// The subject did not do what a step waited for. The ending still runs, to learn why.
    #[error("{0}")]
    GaveUp(String),
    /// Nothing that is left of the scenario could change its verdict.
    #[error("a guarantee was broken, so the scenario was ended early")]
    Decided,
    #[error("{0}")]
    Skipped(String),
    /// The subject did not start, or the history can take no more.
    #[error("{0}")]
    Void(String),
    /// Nothing after this time can be held against the subject.
    #[error("{0}")]
    VoidSince(String, Time),
    #[error(transparent)]
    Stack(#[from] StackError),
    #[error("the harness failed: {0}; check the disk space and the limit on open files")]
    Io(#[from] io::Error),
}
