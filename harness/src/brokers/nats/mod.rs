//! NATS JetStream.

mod admin;
mod launch;
mod supply;
mod wire;

#[cfg(feature = "workbench")]
pub(crate) use admin::probe;
#[cfg(test)]
pub(crate) use launch::{OwnServers, connect};
pub(crate) use supply::NatsDriver;
