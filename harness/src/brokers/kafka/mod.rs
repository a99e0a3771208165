//! Apache Kafka.

mod admin;
mod launch;
mod share;
mod supply;
pub(super) mod wire;

#[cfg(feature = "workbench")]
pub(crate) use launch::{Cluster, Life};
pub(crate) use supply::KafkaDriver;
