//! The runner, fault injection and judge behind Ackid.

mod broker;
mod clause;
mod fault;
mod history;
mod input;
mod judge;
mod outcome;
mod policy;
mod reaper;
mod runner;
mod scenario;
mod stack;
mod subject;
mod tap;

pub use broker::Broker;
pub use outcome::Verdict;
pub use stack::{Backend, UnknownBackend};
pub use subject::Subject;
