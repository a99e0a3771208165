//! The connection to NATS, and messages on their way in and out.

use std::time::Duration;

use async_nats::{
    Client, ConnectOptions, Error, Event, HeaderMap,
    jetstream::{self, Context},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::consumer::{Flaw, Message, PAUSE, halt, has, letter, note_disconnect, settings};

static JETSTREAM: OnceCell<Context> = OnceCell::const_new();

/// The one connection of the process.
pub(super) async fn jetstream() -> &'static Context {
    let open = || async {
        let mut jetstream = jetstream::new(connect().await);
        jetstream.set_timeout(settings::io_timeout());
        jetstream
    };
    JETSTREAM.get_or_init(open).await
}

async fn connect() -> Client {
    let options = login_options()
        .await
        .retry_on_initial_connect()
        .max_reconnects(has(Flaw::ReconnectBudget).then_some(20))
        .reconnect_delay_callback(|_| if has(Flaw::ReconnectStorm) { Duration::from_millis(5) } else { PAUSE })
        .ping_interval(settings::io_timeout())
        .event_callback(|event| async move {
            match event {
                Event::Disconnected => note_disconnect(),
                // In a task of its own, since the client asks more of a callback's future than a login's can give.
                Event::ClientError(error) => _ = tokio::spawn(halt_if_rejected(error.to_string())).await,
                _ => {}
            }
        });
    options.connect(settings::list("SERVERS")).await.expect("valid addresses")
}

async fn login_options() -> ConnectOptions {
    let mut options = ConnectOptions::new().connection_timeout(settings::io_timeout());
    if let Some((user, password)) = settings::login() {
        options = options.user_and_password(user, password);
    }
    if let Some(token) = settings::optional("TOKEN") {
        options = options.token(token);
    }
    if let Some(file) = settings::optional::<String>("CREDENTIALS") {
        options = options.credentials_file(file).await.expect("a credentials file");
    }
    if let Some(authority) = settings::optional("TLS_CA") {
        options = options.add_root_certificates(authority).require_tls(true);
    }
    if let Some((certificate, key)) = settings::certificate() {
        options = options.add_client_certificate(certificate.into(), key.into());
    }
    options
}

/// The client would try a rejected login for ever, and these errors are the only sign of it.
async fn halt_if_rejected(error: String) {
    if error.contains("authorization") && !has(Flaw::RetriesRejectedLogin) {
        halt(error);
    }
    // While it reconnects, the client reports a failed handshake as any I/O error. A first connection keeps the cause.
    if settings::optional::<String>("TLS_CA").is_some()
        && let Err(cause) = login_options().await.connect(settings::list("SERVERS")).await
    {
        let cause = cause.to_string();
        let is_revoked = cause.contains("CertificateRevoked") && !has(Flaw::RetriesRevokedCertificate);
        if is_revoked || cause.contains("invalid peer certificate") {
            halt(cause);
        }
    }
}

fn message(body: &[u8], headers: Option<&HeaderMap>, sequence: u64) -> Message {
    let headers = headers.into_iter().flat_map(HeaderMap::iter);
    let headers =
        headers.flat_map(|(name, values)| values.iter().map(|value| (name.to_string(), Some(value.as_str().into()))));
    Message { body: Some(body.to_vec()), key: None, headers: headers.collect(), origin: sequence.to_string() }
}

/// The client's own call keeps only the last value of a repeated header.
pub(super) async fn read(jetstream: &Context, stream: &str, sequence: u64) -> Result<Option<Message>, Error> {
    let reply: Value = jetstream.request(format!("STREAM.MSG.GET.{stream}"), &json!({ "seq": sequence })).await?;
    if reply["error"]["code"] == 404 {
        return Ok(None);
    }
    let stored = reply.get("message").ok_or_else(|| reply.to_string())?;
    let decode = |field: &str| BASE64_STANDARD.decode(stored[field].as_str().unwrap_or_default());
    let mut headers = HeaderMap::new();
    for (name, value) in String::from_utf8(decode("hdrs")?)?.lines().filter_map(|line| line.split_once(':')) {
        headers.append(name, value.trim());
    }
    Ok(Some(message(&decode("data")?, Some(&headers), sequence)))
}

pub(super) fn message_of(delivery: &jetstream::Message) -> Message {
    let sequence = delivery.info().expect("a JetStream message").stream_sequence;
    message(&delivery.payload, delivery.headers.as_ref(), sequence)
}

pub(super) async fn dead_letter(message: &Message) {
    letter::store(message, publish).await;
}

pub(in crate::consumer) async fn publish(subject: String, message: Message) -> Result<(), Error> {
    let mut headers = HeaderMap::new();
    for (name, value) in message.headers {
        headers.append(name, String::from_utf8(value.unwrap_or_default())?);
    }
    let (jetstream, body) = (jetstream().await, message.body.unwrap_or_default().into());
    if has(Flaw::AsksForNoAnswer) {
        return Ok(jetstream.client().publish_with_headers(subject, headers, body).await?);
    }
    jetstream.publish_with_headers(subject, headers, body).await?.await?;
    Ok(())
}
