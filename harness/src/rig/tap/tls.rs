//! Ends the subject's TLS at the tap, which has to read what is inside. The broker's side stays plain.

use std::io::ErrorKind;

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};
use tokio_rustls::{LazyConfigAcceptor, rustls::server::Acceptor, server::TlsStream};

use super::{certificates::Certificates, limits::Sender, link::Link, protocol::Dialect, socket::Stream};
use crate::model::{Closer, FaultId, Request, Wire};

impl Stream for TlsStream<TcpStream> {
    fn reset_on_drop(&self) {
        self.get_ref().0.reset_on_drop();
    }
}

/// The error says who ended the connection. `untrusted` is the fault that has the wrong certificate shown.
pub(crate) async fn accept(
    dialect: Dialect,
    link: &Link,
    certificates: &Certificates,
    untrusted: Option<FaultId>,
    mut subject: TcpStream,
    broker: &mut TcpStream,
) -> Result<TlsStream<TcpStream>, Closer> {
    if let Some(ask_for_tls) = dialect.ask_for_tls {
        let greeting = first_line(broker).await.and_then(|line| ask_for_tls(&line)).ok_or(Closer::Upstream)?;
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

async fn first_line(broker: &mut TcpStream) -> Option<Vec<u8>> {
    let mut line = Vec::new();
    BufReader::new(broker.take(Sender::Broker.max_control_line() as u64)).read_until(b'\n', &mut line).await.ok()?;
    Some(line)
}
