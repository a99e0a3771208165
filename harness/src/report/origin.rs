//! When a run was made, by which Ackid, and how its scenarios were chosen.

use serde::{Deserialize, Serialize};

use crate::model::{Broker, Clause};

/// Each part is missing in a run of a release that did not record it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Origin {
    /// When it began, in RFC 3339.
    pub(crate) date: Option<String>,
    pub(crate) version: Option<String>,
    pub(crate) selection: Option<Chosen>,
}

/// The options that chose the scenarios.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Chosen {
    pub(crate) patterns: Vec<String>,
    pub(crate) exclude: Vec<String>,
    pub(crate) clauses: Vec<Clause>,
    pub(crate) broker: Option<Broker>,
    pub(crate) scenarios: Option<String>,
    pub(crate) failed: Option<String>,
    pub(crate) slow: bool,
    pub(crate) nodes: usize,
    pub(crate) shard: Option<String>,
    pub(crate) repeat: u32,
}
