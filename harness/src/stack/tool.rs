//! The three servers that Ackid runs: their pinned versions, and the variables that replace them.

use std::{env, ffi::OsString, fmt};

use super::error::{Result, StackError};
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
    pub(super) version_variable: &'static str,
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
        }
    }

    /// The pinned version, unless its variable names another.
    pub(super) fn version(self) -> Result<String> {
        let Spec { name, version, version_variable, .. } = self.spec();
        let Some(given) = setting(version_variable) else { return Ok(version.to_owned()) };
        release_number(&given.to_string_lossy()).ok_or_else(|| StackError::Missing {
            name,
            remedy: format!("{version_variable} is {given:?}; write a release such as {version}, or unset it"),
        })
    }

    /// Such as `kafka-4.4.0`.
    pub(super) fn slug(self) -> Result<String> {
        Ok(format!("{}-{}", self.spec().name.to_lowercase(), self.version()?))
    }
}

/// It becomes part of a path, a command and an image's name.
fn release_number(text: &str) -> Option<String> {
    let number = text.trim().trim_start_matches('v');
    let parts: Vec<_> = number.split('.').collect();
    let is_digits = |part: &&str| (1..=5).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit());
    (parts.len() == 3 && parts.iter().all(is_digits)).then(|| number.to_owned())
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

#[cfg(test)]
mod tests {
    use super::release_number;

    #[test]
    fn a_version_is_three_numbers() {
        assert_eq!(release_number(" v2.11.10").as_deref(), Some("2.11.10"));
        for text in ["3.9", "latest", "3.9.1/..", "3..1", "3.9.1.0", "-1.0.0"] {
            assert_eq!(release_number(text), None, "{text}");
        }
    }
}
