//! `ackid explore`: plays random schedules, and shrinks one that breaks a clause.

mod command;
mod coverage;
mod finding;
mod folder;
mod generate;
mod knobs;
mod options;
mod phases;
mod pool;
mod schedule;
mod search;
mod shrink;
mod steering;
mod summary;
mod suspects;
#[cfg(test)]
mod tests;

pub use command::explore;
pub use options::ExploreOptions;
