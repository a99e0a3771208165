//! The NATS consumer's settings.

use std::path::PathBuf;
use std::time::Duration;

use crate::error::{require, require_timeout};
use crate::policy::NatsPolicy;
use crate::{Calls, Error, Login};

/// The settings of one NATS consumer. It has no `Debug`, as a server's URL may hold a secret.
#[derive(Clone)]
#[non_exhaustive]
pub struct Config {
    /// Comma-separated `nats://host:port` addresses.
    pub servers: String,
    /// Default none.
    pub login: Option<Login>,
    /// Connects with TLS, and trusts the authorities in this PEM file alone. Default none.
    pub tls_ca: Option<PathBuf>,
    /// How long a connection may stay silent before it is replaced. Default 10 s.
    pub io_timeout: Duration,
    /// The JetStream domain that holds the stream. Default that of the server.
    pub domain: Option<String>,
    /// The stream to read. A new durable starts at its beginning.
    pub stream: String,
    /// The durable consumer. One that exists is used as it is. A missing one is made from these settings, and
    /// follows them when they change.
    pub durable: String,
    /// Reads only the subjects that match. Default all.
    pub filter_subject: Option<String>,
    /// Where permanent and used-up messages go. Another stream must capture it. Default none.
    pub dead_letter_subject: Option<String>,
    /// MaxDeliver, AckWait and back-off. An existing durable's own MaxDeliver and AckWait come first.
    pub policy: NatsPolicy,
    /// Limits on handler calls.
    pub calls: Calls,
    /// Keeps stream order by allowing one unacknowledged message across all instances. Default off.
    pub ordered: bool,
    /// Messages held beyond the concurrency. A crash costs each of them a delivery, but never its call. Default 512.
    pub prefetch: usize,
    /// Bytes held, calls in flight included. Default 16 MiB.
    pub prefetch_bytes: usize,
}

impl Config {
    /// Default settings for reading `stream` through `durable`.
    pub fn new(servers: impl Into<String>, stream: impl Into<String>, durable: impl Into<String>) -> Self {
        Self {
            servers: servers.into(),
            login: None,
            tls_ca: None,
            io_timeout: Duration::from_secs(10),
            domain: None,
            stream: stream.into(),
            durable: durable.into(),
            filter_subject: None,
            dead_letter_subject: None,
            policy: NatsPolicy::default(),
            calls: Calls::default(),
            ordered: false,
            prefetch: 512,
            prefetch_bytes: 16 << 20,
        }
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        let is_token = |name: &str| {
            !name.is_empty() && !name.contains(|c: char| c <= ' ' || c.is_whitespace() || ".*>".contains(c))
        };
        let is_name = |name: &str| is_token(name) && !name.contains(['/', '\\']);
        let name_rule = "it must not be empty, nor hold white space or any of . * > / \\";
        require(self.domain.as_deref().is_none_or(is_name), "domain", name_rule)?;
        require(is_name(&self.stream), "stream", name_rule)?;
        require(is_name(&self.durable), "durable", name_rule)?;
        let is_subject = self.dead_letter_subject.as_ref().is_none_or(|subject| subject.split('.').all(is_token));
        require(is_subject, "dead_letter_subject", "it must be a subject without wildcards")?;
        let is_pattern = |filter: &str| filter.split('.').all(|token| is_token(token) || ["*", ">"].contains(&token));
        require(self.filter_subject.as_deref().is_none_or(is_pattern), "filter_subject", "it must be a subject")?;
        require(self.policy.max_deliver > 0, "max_deliver", "it must be at least 1")?;
        require(self.prefetch <= 32_768, "prefetch", "it must be at most 32,768")?;
        require_timeout(self.policy.ack_wait, "ack_wait")?;
        require_timeout(self.io_timeout, "io_timeout")?;
        self.policy.backoff.map_or(Ok(()), |backoff| backoff.validate())?;
        self.calls.validate()
    }
}
