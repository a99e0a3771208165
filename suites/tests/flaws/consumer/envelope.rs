//! Wraps a dead letter, for the services that do not write a plain copy.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Map, Value, json};

use super::{Flaw, Message, Service, as_text, has, service};

const EXCERPT_BYTES: usize = 4096;
/// Both brokers refuse a message of a little more.
const MAX_BYTES: usize = 990_000;

pub(super) fn wrap(message: Message) -> Message {
    let mut body = message.body.clone().unwrap_or_default();
    if has(Flaw::EnvelopeCutsBody) {
        body.truncate(EXCERPT_BYTES);
    }
    if has(Flaw::EnvelopeAsText) {
        body = as_text(&body);
    }
    let text = str::from_utf8(&body).ok();
    let (field, content) = match (service(), text) {
        (Service::TextEnvelope, _) => {
            return Message { body: Some([b"The handler failed on: ".as_slice(), &body].concat()), ..message };
        }
        (Service::JsonEnvelope, Some(text)) if let Ok(parsed) = serde_json::from_str(text) => ("json", parsed),
        (Service::JsonEnvelope | Service::StringEnvelope, Some(text)) => ("text", Value::from(text)),
        // No JSON string can hold what is not UTF-8.
        (Service::JsonEnvelope | Service::StringEnvelope | Service::Base64Envelope, _) => {
            ("base64", BASE64_STANDARD.encode(&body).into())
        }
        _ => return message,
    };
    let headers: Map<_, _> = message
        .headers
        .iter()
        .map(|(name, value)| (name.clone(), value.as_deref().map(String::from_utf8_lossy).into()))
        .collect();
    let key = message.key.as_deref().map(String::from_utf8_lossy);
    let mut envelope = json!({ "error": "the handler failed", "key": key, "headers": headers });
    if !has(Flaw::EnvelopeWithoutMessage) {
        envelope[field] = content;
    }
    let envelope = envelope.to_string().into_bytes();
    // Base64 adds a third, and a letter that can never be stored would block its message for good.
    if envelope.len() > MAX_BYTES {
        return message;
    }
    Message { body: Some(envelope), key: None, headers: Vec::new(), ..message }
}
