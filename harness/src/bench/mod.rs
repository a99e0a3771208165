//! `ackid bench`: throughput under faults.

mod aftermath;
mod baseline;
mod capacity;
mod case;
mod cases;
mod command;
mod comparison;
mod ledger;
mod options;
mod page;
mod pauses;
mod profile;
mod queue;
mod results;
mod schedule;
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
