//! The user's choice of where the servers run.

use std::{fmt, str::FromStr};

/// Where Ackid runs the brokers and Toxiproxy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// Containers if an engine answers, and local processes otherwise.
    #[default]
    Auto,
    /// Containers, on Docker or Podman.
    Containers,
    /// Local processes, from jars and binaries that are fetched on first use.
    Local,
}

impl fmt::Display for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Auto => "auto",
            Self::Containers => "containers",
            Self::Local => "local",
        })
    }
}

/// A name that is not `auto`, `containers` or `local`.
#[derive(Debug, thiserror::Error)]
#[error("unknown backend {0:?}: write \"auto\", \"containers\" or \"local\"")]
pub struct UnknownBackend(String);

impl FromStr for Backend {
    type Err = UnknownBackend;

    fn from_str(name: &str) -> Result<Self, UnknownBackend> {
        let known = [Self::Auto, Self::Containers, Self::Local];
        known.into_iter().find(|backend| backend.to_string() == name).ok_or_else(|| UnknownBackend(name.to_owned()))
    }
}

/// Brokers that already run, to use in place of starting any.
#[derive(Clone, Debug)]
pub(crate) enum Attach {
    /// The stack of `docker-compose.yml`.
    Compose,
    /// Kafka as `HOST:PORT`, and NATS as a URL.
    Brokers { kafka: Option<String>, nats: Option<String> },
}
