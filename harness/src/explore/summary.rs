//! `explore.json`.

use serde::Serialize;

use super::{coverage::Coverage, finding::Finding};
use crate::model::Nodes;

pub(crate) const FORMAT: u32 = 1;

#[derive(Serialize)]
pub(super) struct Summary {
    pub(super) format: u32,
    pub(super) subject: String,
    pub(super) nodes: Nodes,
    pub(super) seed: u64,
    #[serde(flatten)]
    pub(super) coverage: Coverage,
    pub(super) finding: Option<Finding>,
}
