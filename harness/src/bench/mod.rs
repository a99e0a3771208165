//! Throughput under faults: what a benchmark publishes and breaks, and what it counts.

mod baseline;
mod ledger;
mod options;
mod profile;
mod results;
mod table;
mod usage;
mod workload;

pub(crate) use baseline::{Baseline, BaselineError};
pub(crate) use ledger::Ledger;
pub use options::BenchOptions;
pub(crate) use options::Settings;
pub(crate) use profile::{Blow, Load, Profile};
pub(crate) use results::{Case, Mark, Results, Run, SLICE, Unmeasured, median};
pub(crate) use table::{HEADINGS, rows, table};
pub(crate) use usage::Usage;
pub(crate) use workload::{TICK, Workload};
