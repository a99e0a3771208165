//! Random schedules, and how to make one smaller. Nothing here runs anything.

mod coverage;
mod generate;
mod knobs;
mod options;
mod schedule;
mod shrink;
#[cfg(test)]
mod tests;

pub(crate) use coverage::Coverage;
pub(crate) use generate::Generator;
pub use options::ExploreOptions;
pub(crate) use schedule::Schedule;
pub(crate) use shrink::{Candidate, Shrinker};
