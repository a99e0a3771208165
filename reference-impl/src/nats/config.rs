//! The NATS consumer's settings.

use std::path::PathBuf;
use std::time::Duration;

use crate::error::{require, require_timeout};
use crate::login::require_tls;
use crate::policy::NatsPolicy;
use crate::{Calls, ClientCertificate, Error, Login};

/// A further stream to read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Source {
    /// The stream's name.
    pub stream: String,
    /// Reads only the subjects that match. Default all.
    pub filter_subject: Option<String>,
}

impl Source {
    /// All of `stream`.
    pub fn new(stream: impl Into<String>) -> Self {
        Self { stream: stream.into(), filter_subject: None }
    }
}

/// The settings of one NATS consumer. It has no `Debug`, as a server's URL may hold a secret.
#[derive(Clone)]
#[non_exhaustive]
pub struct Config {
    /// Comma-separated `nats://host:port` addresses.
    pub servers: String,
    /// A password, a token or a credentials file. Default none.
    pub login: Option<Login>,
    /// Connects with TLS, and trusts the authorities in this PEM file alone. Default none.
    pub tls_ca: Option<PathBuf>,
    /// Shown to servers that ask for one. It needs `tls_ca`. Default none.
    pub tls_certificate: Option<ClientCertificate>,
    /// How long a connection may stay silent before it is replaced. Default 10 s.
    pub io_timeout: Duration,
    /// The JetStream domain that holds the stream. Default that of the server.
    pub domain: Option<String>,
    /// The stream to read. A new durable starts at its beginning.
    pub stream: String,
    /// Further streams, each read through a durable of the same name. Default none.
    pub more_streams: Vec<Source>,
    /// The durable consumer. One that exists is used as it is. A missing one is made from these settings, and
    /// follows them when they change.
    pub durable: String,
    /// Reads only the subjects of `stream` that match. Default all.
    pub filter_subject: Option<String>,
    /// Where permanent and used-up messages go. Another stream must capture it. Default none.
    pub dead_letter_subject: Option<String>,
    /// MaxDeliver, AckWait and back-off. An existing durable's own MaxDeliver and AckWait come first.
    pub policy: NatsPolicy,
    /// Limits on handler calls.
    pub calls: Calls,
    /// Keeps each stream's order by allowing one unacknowledged message across all instances. Default off.
    pub ordered: bool,
    /// Messages held beyond the concurrency, for each stream. A crash costs each of them a delivery, but never its
    /// call. Default 512.
    pub prefetch: usize,
    /// Bytes held, calls in flight included. The streams get equal shares. Default 16 MiB.
    pub prefetch_bytes: usize,
}

impl Config {
    /// Default settings for reading `stream` through `durable`.
    pub fn new(servers: impl Into<String>, stream: impl Into<String>, durable: impl Into<String>) -> Self {
        Self {
            servers: servers.into(),
            login: None,
            tls_ca: None,
            tls_certificate: None,
            io_timeout: Duration::from_secs(10),
            domain: None,
            stream: stream.into(),
            more_streams: Vec::new(),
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

    /// Valid settings for each stream, as if it were read alone.
    pub(super) fn for_each_stream(&self) -> Result<Vec<Self>, Error> {
        let first = Source { stream: self.stream.clone(), filter_subject: self.filter_subject.clone() };
        let prefetch_bytes = self.prefetch_bytes / (1 + self.more_streams.len());
        let mut all = Vec::<Self>::new();
        for Source { stream, filter_subject } in [first].into_iter().chain(self.more_streams.clone()) {
            let is_new = all.iter().all(|earlier| earlier.stream != stream);
            require(is_new, "more_streams", &format!("`{stream}` is named twice; name each stream once"))?;
            let alone = Self { stream, filter_subject, prefetch_bytes, more_streams: Vec::new(), ..self.clone() };
            alone.validate()?;
            all.push(alone);
        }
        Ok(all)
    }

    fn validate(&self) -> Result<(), Error> {
        require_tls(self.tls_certificate.as_ref(), self.tls_ca.as_ref())?;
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

#[cfg(test)]
mod tests {
    use super::*;

    fn with(more: &str) -> Result<Vec<Config>, Error> {
        let mut config = Config::new("", "orders", "billing");
        (config.filter_subject, config.more_streams) = (Some("orders.eu".into()), vec![Source::new(more)]);
        config.for_each_stream()
    }

    #[test]
    fn each_stream_has_its_own_filter_and_a_share_of_the_bytes() {
        let all = with("refunds").unwrap();
        let parts: Vec<_> =
            all.iter().map(|it| (&*it.stream, it.filter_subject.as_deref(), it.prefetch_bytes)).collect();
        assert_eq!(parts, [("orders", Some("orders.eu"), 8 << 20), ("refunds", None, 8 << 20)]);
    }

    #[test]
    fn a_further_stream_is_checked_like_the_first_and_may_not_repeat_it() {
        for (more, setting) in [("refunds.>", "stream"), ("orders", "more_streams")] {
            assert!(matches!(with(more), Err(Error::Setting { name, .. }) if name == setting));
        }
    }
}
