//! The harness's parts, set up for this repository's own benchmarks and tests.

mod detour;
mod history;
mod reports;

pub use detour::Detour;
pub use history::SampleHistory;
pub use reports::Reports;
