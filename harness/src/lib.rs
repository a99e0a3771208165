//! The runner, fault injection and judge behind Ackid.

mod broker;
mod fault;
mod history;
mod stack;
mod tap;

pub use broker::Broker;
