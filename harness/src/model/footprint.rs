//! What an instance takes of the machine, and how that changes over a long run.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Of all its processes together. `None` where the system does not tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Footprint {
    pub(crate) memory_kib: Option<u64>,
    pub(crate) threads: Option<u64>,
    pub(crate) open_files: Option<u64>,
}

/// One figure of one process's footprint.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Growth {
    pub(crate) instance: String,
    pub(crate) figure: &'static str,
    pub(crate) samples: usize,
    /// The median of the second quarter of the samples. The first is left to warming up.
    pub(crate) early: u64,
    /// That of the last quarter.
    pub(crate) late: u64,
    pub(crate) keeps_growing: bool,
}

impl fmt::Display for Growth {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { instance, figure, samples, early, late, keeps_growing } = self;
        let trend = if *keeps_growing { "keeps growing" } else { "shows no steady growth" };
        write!(
            formatter,
            "{figure} of instance {instance} {trend}: {early} early and {late} late, in {samples} samples"
        )
    }
}
