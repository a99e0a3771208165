//! The harness's parts, set up for this repository's own benchmarks and tests.

mod bare;
mod detour;
mod history;
mod reports;
mod session;

pub use bare::BareBroker;
pub use detour::Detour;
pub use history::SampleHistory;
pub use reports::Reports;
pub use session::{Judgement, Session};
