//! Reads a message from its stream, without the durable. It comes as base64, so any bytes arrive unharmed.

use std::sync::Arc;

use async_nats::HeaderName;
use async_nats::jetstream::ErrorCode;
use async_nats::jetstream::stream::RawMessage;
use base64::prelude::*;
use serde::Deserialize;
use serde_json::Value;

use super::api::{ApiError, unanswered};
use super::holdings::MessageId;
use super::link::Link;
use crate::message::RawHeaders;
use crate::{Header, Message, Origin};

pub(super) struct Stored {
    pub(super) id: MessageId,
    pub(super) message: Message,
    /// async-nats may drop the connection that this message is delivered on.
    pub(super) is_odd: bool,
}

#[derive(Deserialize)]
struct Reply {
    message: RawMessage,
}

/// `query` is the body of the server's `STREAM.MSG.GET`.
pub(super) async fn fetch(link: &Link, stream: &str, query: Value) -> Result<Option<Stored>, ApiError> {
    let call = format!("STREAM.MSG.GET.{stream}");
    let Some(Reply { message: raw }) = link.find(&call, query, ErrorCode::NO_MESSAGE_FOUND).await? else {
        return Ok(None);
    };
    let decode = |text: &str| BASE64_STANDARD.decode(text).map_err(|error| unanswered(&call, error));
    let block = decode(raw.headers.as_deref().unwrap_or_default())?;
    let (headers, has_plain_headers) = parse_headers(&block);
    // The server's JSON has the replacement character for bytes that are not UTF-8.
    let has_odd_subject = raw.subject.contains(|c: char| c.is_whitespace() || c == char::REPLACEMENT_CHARACTER);
    Ok(Some(Stored {
        id: MessageId { sequence: raw.sequence, published_nanos: raw.time.unix_timestamp_nanos() },
        is_odd: has_odd_subject || !has_plain_headers,
        message: Message {
            payload: Some(decode(&raw.payload)?.into()),
            key: Some(raw.subject.into()),
            headers,
            origin: Origin::Nats { stream: stream.into(), sequence: raw.sequence },
            raw_headers: (!has_plain_headers).then(|| Arc::new(RawHeaders::Nats(block))),
        },
    }))
}

/// The headers that have a name, and whether the block holds only such as async-nats reads and writes.
fn parse_headers(block: &[u8]) -> (Vec<Header>, bool) {
    let mut lines = block.split(|byte| *byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    let mut is_plain = block.is_empty() | (lines.next() == Some(b"NATS/1.0"));
    let mut headers = Vec::new();
    for line in lines.filter(|line| !line.is_empty()) {
        let mut parts = line.splitn(2, |byte| *byte == b':');
        let (Some(Ok(name)), Some(value)) = (parts.next().map(str::from_utf8), parts.next()) else {
            is_plain = false;
            continue;
        };
        is_plain &= name.parse::<HeaderName>().is_ok() && str::from_utf8(value).is_ok();
        headers.push(Header::new(name, value.trim_ascii().to_vec()));
    }
    (headers, is_plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeated_and_odd_headers_are_read() {
        assert_eq!(parse_headers(b""), (vec![], true));
        let repeated = vec![Header::new("tag", "a: 1"), Header::new("tag", "b")];
        assert_eq!(parse_headers(b"NATS/1.0\r\ntag: a: 1\r\ntag:b\r\n\r\n"), (repeated, true));
        let odd = vec![Header::new("Order Id", &b"\xff"[..])];
        assert_eq!(parse_headers(b"NATS/1.0\r\nOrder Id: \xff\r\n\xff: 1\r\nnothing\r\n\r\n"), (odd, false));
    }
}
