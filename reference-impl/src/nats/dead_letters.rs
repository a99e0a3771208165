//! Writes dead letters, with as many of the added headers as the server will take.

use async_nats::jetstream::ErrorCode;
use async_nats::jetstream::publish::PublishAck;
use async_nats::{HeaderMap, HeaderName, HeaderValue, Request};
use base64::prelude::*;

use super::Config;
use super::api::ApiError;
use super::holdings::MessageId;
use super::link::Link;
use crate::dead_letter::{self, Refusal};
use crate::message::RawHeaders;
use crate::{Error, Message};

/// Returns once the message is stored at the dead-letter subject, or at once if there is none.
pub(super) async fn store(
    link: &Link,
    config: &Config,
    id: MessageId,
    message: &Message,
    attempts: u32,
    error: &str,
) -> Result<(), Error> {
    let Some(subject) = &config.dead_letter_subject else { return Ok(()) };
    let [origin, attempts, error] = dead_letter::notes(message, attempts, error);
    let notes = [
        origin,
        // The server drops a second copy, whether it comes from a retry, a redelivery or another instance's rescue.
        ("Nats-Msg-Id", format!("{}/{}/{}", config.durable, message.origin, id.published_nanos)),
        attempts,
        error,
        ("dead-letter-subject", String::from_utf8_lossy(message.key.as_deref().unwrap_or_default()).into_owned()),
    ];
    dead_letter::store(message, subject, vec![&notes[..], &notes[..2], &[]], |notes| {
        let mut headers = own_headers(message);
        notes.iter().for_each(|(name, value)| headers.append(*name, HeaderValue::from_lossy(value)));
        let mut request = Request::new().payload(message.payload.clone().unwrap_or_default());
        // Even an empty block takes room.
        request.headers = Some(headers).filter(|headers| !headers.is_empty());
        async { link.request::<PublishAck>(subject, request).await.map(drop).map_err(refusal) }
    })
    .await
}

fn own_headers(message: &Message) -> HeaderMap {
    // `Nats-*` headers instruct the server: a copied `Nats-Expected-Stream` would get the write refused.
    let is_directive = |name: &str| name.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("nats-"));
    let mut headers = HeaderMap::new();
    for header in message.headers.iter().filter(|header| !is_directive(&header.name)) {
        let value = str::from_utf8(header.value.as_deref().unwrap_or_default());
        if let (Ok(name), Ok(value)) = (header.name.parse::<HeaderName>(), value) {
            headers.append(name, HeaderValue::from_lossy(value));
        }
    }
    // async-nats cannot write what it cannot read.
    if let Some(RawHeaders::Nats(block)) = message.raw_headers.as_deref() {
        headers.append("dead-letter-headers", BASE64_STANDARD.encode(block));
    }
    headers
}

fn refusal(error: ApiError) -> Refusal {
    let limits = [
        (ErrorCode::STREAM_MESSAGE_EXCEEDS_MAXIMUM, "it passes the stream's `max_msg_size`"),
        (ErrorCode::STREAM_HEADER_EXCEEDS_MAXIMUM, "its headers pass the server's limit of 64 KiB"),
        (ErrorCode::STREAM_SEALED, "the stream is sealed"),
    ];
    match limits.into_iter().find(|(code, _)| error.is(*code)) {
        Some((_, limit)) => Refusal::ForGood(limit.into()),
        None if matches!(error, ApiError::TooLarge(_)) => Refusal::ForGood(error.to_string()),
        None => Refusal::ForNow(error.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Header, Origin};

    #[test]
    fn keeps_headers_but_for_server_directives() {
        let mut message = Message::new(Origin::Nats { stream: "orders".into(), sequence: 1 }, None);
        message.headers = vec![Header::new("tenant-id", "acme"), Header::new("nats-Expected-Stream", "orders")];
        assert_eq!(
            own_headers(&message),
            HeaderMap::from_iter([("tenant-id".parse().unwrap(), "acme".parse().unwrap())])
        );
    }
}
