//! How Kafka is started.

mod cluster;

pub(crate) use cluster::{Cluster, Life};
