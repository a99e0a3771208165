//! The kinds of broker that Ackid speaks to, and what settling a message means on each.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::Display;

/// A kind of broker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase", try_from = "String")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Broker {
    /// Apache Kafka.
    Kafka,
    /// NATS JetStream.
    Nats,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Semantics {
    /// A settlement covers a prefix of a partition, and a group shares the partitions out.
    Log,
    /// A settlement covers one message, which the broker takes back after a time.
    Lease,
}

impl Broker {
    pub(crate) const ALL: [Self; 2] = [Self::Kafka, Self::Nats];

    pub(crate) fn semantics(self) -> Semantics {
        match self {
            Self::Kafka => Semantics::Log,
            Self::Nats => Semantics::Lease,
        }
    }

    /// Its name in a sentence.
    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::Kafka => "Kafka",
            Self::Nats => "NATS",
        }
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
