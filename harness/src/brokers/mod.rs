//! The kinds of broker, and the stack that leases them out to scenarios.

mod compose;
mod driver;
pub(crate) mod kafka;
mod lease;
pub(crate) mod nats;
mod outage;
mod registry;
mod request;
mod share;
mod stack;
mod tenure;
#[cfg(test)]
mod tests;

pub(crate) use lease::Lease;
pub(crate) use registry::driver_of;
pub(crate) use request::{LeaseRequest, Outgoing, PublishOptions};
pub(crate) use stack::{Attach, Stack, StackOptions};
