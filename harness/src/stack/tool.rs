//! The three servers that Ackid runs: their pinned versions, and the variables that replace them.

use std::{env, ffi::OsString, fmt};

use crate::Broker;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Tool {
    Kafka,
    Nats,
    Toxiproxy,
}

pub(super) struct Spec {
    pub(super) name: &'static str,
    pub(super) version: &'static str,
    /// The official image, which is tagged with the version.
    pub(super) repository: &'static str,
    pub(super) image_variable: &'static str,
    pub(super) path_variable: &'static str,
}

impl Tool {
    pub(super) const ALL: [Self; 3] = [Self::Kafka, Self::Nats, Self::Toxiproxy];

    pub(super) fn spec(self) -> Spec {
        match self {
            Self::Kafka => Spec {
                name: "Kafka",
                version: "4.1.2",
                repository: "docker.io/apache/kafka",
                image_variable: "ACKID_KAFKA_IMAGE",
                path_variable: "ACKID_KAFKA_LIBS",
            },
            Self::Nats => Spec {
                name: "nats-server",
                version: "2.15.3",
                repository: "docker.io/library/nats",
                image_variable: "ACKID_NATS_IMAGE",
                path_variable: "ACKID_NATS_SERVER",
            },
            Self::Toxiproxy => Spec {
                name: "Toxiproxy",
                version: "2.11.0",
                repository: "ghcr.io/shopify/toxiproxy",
                image_variable: "ACKID_TOXIPROXY_IMAGE",
                path_variable: "ACKID_TOXIPROXY_SERVER",
            },
        }
    }

    /// Such as `kafka-4.1.2`.
    pub(super) fn slug(self) -> String {
        format!("{}-{}", self.spec().name.to_lowercase(), self.spec().version)
    }
}

impl From<Broker> for Tool {
    fn from(broker: Broker) -> Self {
        match broker {
            Broker::Kafka => Self::Kafka,
            Broker::Nats => Self::Nats,
        }
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.spec().name)
    }
}

/// An empty variable counts as unset.
pub(super) fn setting(variable: &str) -> Option<OsString> {
    env::var_os(variable).filter(|value| !value.is_empty())
}
