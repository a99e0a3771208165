//! The consumer under test, as its file describes it.

use std::{collections::BTreeSet, ffi::OsString, path::PathBuf};

use crate::{
    Broker,
    clause::Clause,
    policy::{Policy, Timeouts},
};

/// The consumer under test: how to start it, and what it claims.
#[derive(Clone, Debug)]
pub struct Subject {
    pub(crate) name: String,
    pub(crate) program: PathBuf,
    pub(crate) arguments: Vec<OsString>,
    pub(crate) folder: PathBuf,
    pub(crate) brokers: Vec<Broker>,
    pub(crate) unsupported: BTreeSet<Clause>,
    pub(crate) policy: Policy,
    pub(crate) timeouts: Timeouts,
    pub(crate) is_reference: bool,
}

impl Subject {
    /// The `ACKID_` variables, followed by the subject's own.
    pub(crate) fn environment(&self, variables: Vec<(&'static str, String)>) -> Vec<(String, String)> {
        variables.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }
}
