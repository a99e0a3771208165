//! The two kinds of broker that Ackid speaks to.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// A kind of broker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", try_from = "String")]
#[non_exhaustive]
pub enum Broker {
    /// Apache Kafka.
    Kafka,
    /// NATS JetStream.
    Nats,
}

impl Broker {
    pub(crate) const ALL: [Self; 2] = [Self::Kafka, Self::Nats];
}

impl fmt::Display for Broker {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Kafka => "kafka",
            Self::Nats => "nats",
        })
    }
}

/// A name that is neither `kafka` nor `nats`.
#[derive(Debug, thiserror::Error)]
#[error("unknown broker {0:?}: write \"kafka\" or \"nats\"")]
pub struct UnknownBroker(String);

impl FromStr for Broker {
    type Err = UnknownBroker;

    fn from_str(name: &str) -> Result<Self, UnknownBroker> {
        Self::ALL
            .into_iter()
            .find(|broker| broker.to_string().eq_ignore_ascii_case(name.trim()))
            .ok_or_else(|| UnknownBroker(name.to_owned()))
    }
}

impl TryFrom<String> for Broker {
    type Error = UnknownBroker;

    fn try_from(name: String) -> Result<Self, UnknownBroker> {
        name.parse()
    }
}
