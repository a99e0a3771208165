//! `ackid bench`: throughput under faults.

mod baseline;
mod command;
mod ledger;
mod options;
mod page;
mod profile;
mod results;
mod sources;
mod table;
mod trial;
mod usage;
mod workload;

pub use command::bench;
#[cfg(feature = "workbench")]
pub(crate) use ledger::Ledger;
pub use options::BenchOptions;
#[cfg(feature = "workbench")]
pub(crate) use workload::Workload;
