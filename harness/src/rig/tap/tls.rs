//! Ends the subject's TLS at the tap, which has to read what is inside. The broker's side stays plain.

use std::{io::ErrorKind, time::Duration};

use tokio::{
    io,
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    time::timeout,
};
use tokio_rustls::{
    LazyConfigAcceptor,
    rustls::{Error as TlsError, server::Acceptor},
    server::TlsStream,
};

use super::{certificates::Certificates, limits::Sender, link::Link, protocol::Dialect, socket::Stream};
use crate::model::{Closer, ConnectionFault, FaultId, Request, Wire};

const ALERT_TIME: Duration = Duration::from_secs(2);

impl Stream for TlsStream<TcpStream> {
    fn reset_on_drop(&self) {
        self.get_ref().0.reset_on_drop();
    }
}

/// The error says who ended the connection. `spoiler` is the fault that has a certificate refused.
pub(crate) async fn accept(
    dialect: &Dialect,
    link: &Link,
    certificates: &Certificates,
    spoiler: Option<(FaultId, ConnectionFault)>,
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
    let fault = match (spoiler, &certificates.client) {
        (Some((fault, ConnectionFault::UntrustedCertificate)), _) => fault,
        (withdrawal, client) => {
            let withdrawn = withdrawal.and(client.as_ref()).map(|client| &client.withdrawn);
            let (error, socket) =
                match hello.into_stream(withdrawn.unwrap_or(&certificates.trusted).clone()).into_fallible().await {
                    Ok(stream) => return Ok(stream),
                    Err(failure) => failure,
                };
            let cause = error.get_ref().and_then(|cause| cause.downcast_ref());
            if !matches!(cause, Some(TlsError::InvalidCertificate(_) | TlsError::NoCertificatesPresented)) {
                return Err(Closer::Subject);
            }
            withdrawal.into_iter().for_each(|(fault, _)| link.fire(fault));
            link.record(Wire::LoginRejected);
            let_alert_be_read(socket).await;
            return Err(Closer::Tap);
        }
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

/// Under TLS 1.3 the client has moved on by now, and a reset would discard the alert that tells it why.
async fn let_alert_be_read(mut subject: TcpStream) {
    let _ = timeout(ALERT_TIME, io::copy(&mut subject, &mut io::sink())).await;
}
