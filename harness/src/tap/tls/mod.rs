//! Ends the subject's TLS at the tap, which has to read what is inside. The broker's side stays plain.

mod certificates;

use std::io::ErrorKind;

pub(crate) use certificates::Certificates;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};
use tokio_rustls::{LazyConfigAcceptor, rustls::server::Acceptor, server::TlsStream};

use super::{limits::Sender, link::Link, nats, socket::Stream};
use crate::{
    Broker,
    fault::Request,
    history::{Closer, FaultId, Wire},
};

impl Stream for TlsStream<TcpStream> {
    fn reset_on_drop(&self) {
        self.get_ref().0.reset_on_drop();
    }
}

/// The error says who ended the connection. `untrusted` is the fault that has the wrong certificate shown.
pub(super) async fn accept(
    link: &Link,
    certificates: &Certificates,
    untrusted: Option<FaultId>,
    mut subject: TcpStream,
    broker: &mut TcpStream,
) -> Result<TlsStream<TcpStream>, Closer> {
    if link.config().broker == Broker::Nats {
        let greeting = nats_greeting(broker).await.ok_or(Closer::Upstream)?;
        subject.write_all(&greeting).await.map_err(|_| Closer::Subject)?;
    }
    let hello = LazyConfigAcceptor::new(Acceptor::default(), subject).await.map_err(|error| {
        if matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::InvalidInput) {
            link.record(Wire::Garbage { reason: "no TLS handshake: use TLS when ACKID_TLS_CA is set".to_owned() });
        }
        Closer::Subject
    })?;
    link.record(Wire::LoginStarted);
    if link.claim(Request::Handshake, |_| true).is_some() {
        return Err(Closer::Tap);
    }
    let Some(fault) = untrusted else {
        return hello.into_stream(certificates.trusted.clone()).await.map_err(|_| Closer::Subject);
    };
    // Some clients check the certificate only after the handshake, so one that completes it is not let in either.
    let ended = hello.into_stream(certificates.untrusted.clone()).await;
    link.fire(fault);
    link.record(Wire::LoginRejected);
    Err(if ended.is_ok() { Closer::Tap } else { Closer::Subject })
}

/// A NATS server speaks first and in the clear, and that line is where it asks for TLS.
async fn nats_greeting(broker: &mut TcpStream) -> Option<Vec<u8>> {
    let mut line = Vec::new();
    BufReader::new(broker.take(Sender::Broker.max_control_line() as u64)).read_until(b'\n', &mut line).await.ok()?;
    nats::requiring_tls(line.strip_prefix(b"INFO")?).ok().map(Vec::from)
}
