//! Messages from the stream, and their way to the dead-letter subject.

use std::sync::Arc;

use async_nats::header::NATS_MESSAGE_ID;
use async_nats::{HeaderMap, HeaderName, HeaderValue, Subject};
use bytes::Bytes;

use super::Config;
use super::holdings::MessageId;
use super::link::Link;
use crate::{Error, Header, Message, Origin, dead_letter};

/// A stream's message in the shape that handlers and dead letters take.
pub(super) fn message(
    stream: Arc<str>,
    sequence: u64,
    subject: &Subject,
    headers: Option<&HeaderMap>,
    payload: Bytes,
) -> Message {
    let headers = headers.into_iter().flat_map(HeaderMap::iter).flat_map(|(name, values)| {
        values.iter().map(move |value| Header::new(name.to_string(), value.as_str().to_owned()))
    });
    Message {
        payload: Some(payload),
        key: Some(Bytes::copy_from_slice(subject.as_bytes())),
        headers: headers.collect(),
        origin: Origin::Nats { stream, sequence },
    }
}

/// Returns once the message is stored at the dead-letter subject, or at once if there is none.
pub(super) async fn store(link: &Link, config: &Config, id: MessageId, message: &Message, attempts: u32, error: &str) {
    let Some(subject) = &config.dead_letter_subject else { return };
    let text =
        |bytes: &Option<Bytes>| HeaderValue::from_lossy(&String::from_utf8_lossy(bytes.as_deref().unwrap_or(&[])));
    let mut headers = HeaderMap::new();
    for header in dead_letter::headers(message, attempts, error) {
        if let Ok(name) = header.name.parse::<HeaderName>() {
            headers.append(name, text(&header.value));
        }
    }
    headers.append("dead-letter-subject", text(&message.key));
    // The server drops a second copy, whether it comes from a retry, a redelivery or another instance's rescue.
    headers.insert(NATS_MESSAGE_ID, format!("{}/{}/{}", config.durable, message.origin, id.published_nanos));
    dead_letter::store(message, || async {
        link.session().await;
        let payload = message.payload.clone().unwrap_or_default();
        let write =
            async { link.jetstream.publish_with_headers(subject.clone(), headers.clone(), payload).await?.await };
        let confirmed = write.await.map(drop);
        confirmed.map_err(|error| Error::Unconfirmed { destination: subject.clone(), reason: error.to_string() })
    })
    .await;
}
