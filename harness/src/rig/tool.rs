//! The servers that Ackid runs: their pinned versions, and the variables that replace them.

use std::{env, ffi::OsString, fmt};

use crate::model::Broker;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Tool {
    Kafka,
    Nats,
    Toxiproxy,
    Postgres,
}

pub(crate) struct Spec {
    pub(crate) name: &'static str,
    pub(crate) version: &'static str,
    pub(crate) version_variable: &'static str,
    /// The official image, which is tagged with the version.
    pub(crate) repository: &'static str,
    pub(crate) image_variable: &'static str,
    pub(crate) path_variable: &'static str,
}

impl Tool {
    /// All but PostgreSQL, which is looked for only once a subject asks for it.
    pub(crate) const BASIC: [Self; 3] = [Self::Kafka, Self::Nats, Self::Toxiproxy];

    pub(crate) fn spec(self) -> Spec {
        match self {
            Self::Kafka => Spec {
                name: "Kafka",
                version: "4.4.0",
                version_variable: "ACKID_KAFKA_VERSION",
                repository: "docker.io/apache/kafka",
                image_variable: "ACKID_KAFKA_IMAGE",
                path_variable: "ACKID_KAFKA_LIBS",
            },
            Self::Nats => Spec {
                name: "nats-server",
                version: "2.15.3",
                version_variable: "ACKID_NATS_VERSION",
                repository: "docker.io/library/nats",
                image_variable: "ACKID_NATS_IMAGE",
                path_variable: "ACKID_NATS_SERVER",
            },
            Self::Toxiproxy => Spec {
                name: "Toxiproxy",
                version: "2.12.0",
                version_variable: "ACKID_TOXIPROXY_VERSION",
                repository: "ghcr.io/shopify/toxiproxy",
                image_variable: "ACKID_TOXIPROXY_IMAGE",
                path_variable: "ACKID_TOXIPROXY_SERVER",
            },
            Self::Postgres => Spec {
                name: "PostgreSQL",
                version: "18.6",
                version_variable: "ACKID_POSTGRES_VERSION",
                repository: "docker.io/library/postgres",
                image_variable: "ACKID_POSTGRES_IMAGE",
                path_variable: "ACKID_POSTGRES_BIN",
            },
        }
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
pub(crate) fn setting(variable: &str) -> Option<OsString> {
    env::var_os(variable).filter(|value| !value.is_empty())
}
