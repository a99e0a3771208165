//! The two things that settling a message can mean.

mod lease;
mod log;
mod rebalance;
mod rules;
mod stranding;

pub(crate) use lease::Leases;
pub(crate) use log::{Log, was_delayed};
pub(crate) use rules::Rules;
