//! The user's choice of where the servers run.

/// Where Ackid runs the brokers and Toxiproxy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", parse_err_ty = UnknownBackend, parse_err_fn = unknown)]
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

/// A name that is not `auto`, `containers` or `local`.
#[derive(Debug, thiserror::Error)]
#[error("unknown backend {0:?}: write \"auto\", \"containers\" or \"local\"")]
pub struct UnknownBackend(String);

fn unknown(name: &str) -> UnknownBackend {
    UnknownBackend(name.to_owned())
}
