//! One line of a saved history.

use serde::{Deserialize, Serialize};

use crate::model::Record;

/// A subject in a hot loop would otherwise fill memory and disk.
pub(super) const MAX_BYTES: usize = 16 << 20;

#[derive(Serialize, Deserialize)]
pub(super) struct Line<R> {
    /// Counts from 1, so that a missing line shows. Format 1 has none.
    pub(super) line: Option<usize>,
    #[serde(flatten)]
    pub(super) record: R,
}

/// The record that `earlier` others came before, with its newline.
pub(crate) fn encode(earlier: usize, record: &Record) -> serde_json::Result<String> {
    Ok(serde_json::to_string(&Line { line: Some(earlier + 1), record })? + "\n")
}
