//! Confirmed writes to JetStream, over a connection that recovers and halts as a consumer's does.

use std::time::Duration;

use async_nats::jetstream::publish::PublishAck;
use async_nats::{ConnectOptions, HeaderMap, HeaderValue, Request};
use bytes::Bytes;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Config;
use super::api::{ApiError, unanswered};
use super::link::Link;
use crate::Error;
use crate::error::require_timeout;
use crate::login::require_tls;

/// Publishes messages to subjects that a stream captures.
pub struct Publisher {
    link: Link,
    io_timeout: Duration,
    _closed: DropGuard,
}

impl Publisher {
    /// Starts connecting, with the servers, login, TLS and I/O timeout of `config`.
    pub async fn new(config: &Config) -> Result<Self, Error> {
        require_tls(config.tls_certificate.as_ref(), config.tls_ca.as_ref())?;
        require_timeout(config.io_timeout, "io_timeout")?;
        let closed = CancellationToken::new();
        let link = Link::open(config, ConnectOptions::new(), &closed).await?;
        Ok(Self { link, io_timeout: config.io_timeout, _closed: closed.drop_guard() })
    }

    /// Writes one message and waits, for up to three I/O timeouts, until its stream has it.
    /// Within its duplicate window the stream drops a second message with the same `id`, which counts as stored.
    pub async fn publish(&self, subject: &str, id: &str, payload: Bytes) -> Result<(), Error> {
        let mut headers = HeaderMap::new();
        headers.insert("Nats-Msg-Id", HeaderValue::from_lossy(id));
        let write = async {
            let session = timeout(self.io_timeout, self.link.session()).await;
            let session = session.map_err(|_| unanswered(subject, "there is no connection"))?;
            let request = self.link.request::<PublishAck>(subject, Request::new().headers(headers).payload(payload));
            let stored = timeout(self.io_timeout, request).await.unwrap_or_else(|late| Err(unanswered(subject, late)));
            if matches!(stored, Err(ApiError::Unanswered { .. })) {
                // The link may be half open, or the subscription for replies denied.
                self.link.replace(session).await;
            }
            stored.map(drop)
        };
        tokio::select! {
            reason = self.link.rejection.reason() => Err(Error::LoginRejected(reason)),
            stored = write => {
                stored.map_err(|error| Error::Unconfirmed { destination: subject.into(), reason: error.to_string() })
            }
        }
    }
}
