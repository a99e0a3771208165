//! The runner, fault injection and judge behind Ackid.

mod broker;
mod clause;
mod fault;
mod history;
mod input;
mod outcome;
mod policy;
mod stack;
mod subject;
mod tap;

pub use broker::Broker;
pub use outcome::Verdict;
pub use subject::Subject;
