//! What a dead letter carries, and the insistence that it be stored.

use tracing::{info, warn};

use crate::policy::Backoff;
use crate::{Error, Header, Message};

/// Keeps a long error from pushing a large message over the broker's size limit.
const MAX_ERROR_CHARS: usize = 512;

/// The original headers, then the three that say what happened.
pub(crate) fn headers(message: &Message, attempts: u32, error: &str) -> Vec<Header> {
    // `Nats-*` headers instruct the server: a copied `Nats-Expected-Stream` would get the write refused.
    let is_directive = |name: &str| name.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("nats-"));
    let error: String = error.chars().take(MAX_ERROR_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect();
    let added = [
        Header::new("dead-letter-origin", message.origin.to_string()),
        Header::new("dead-letter-attempts", attempts.to_string()),
        Header::new("dead-letter-error", error),
    ];
    message.headers.iter().filter(|header| !is_directive(&header.name)).cloned().chain(added).collect()
}

/// Repeats `write` until the broker confirms it. Giving up would lose the message.
pub(crate) async fn store<F: Future<Output = Result<(), Error>>>(message: &Message, write: impl Fn() -> F) {
    let mut failures = 0u32;
    while let Err(error) = write().await {
        failures = failures.saturating_add(1);
        warn!(origin = %message.origin, %error, "dead letter not stored, trying again");
        Backoff::RECOVERY.wait(failures).await;
    }
    info!(origin = %message.origin, "dead letter stored");
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Origin;

    fn message() -> Message {
        Message::new(Origin::Kafka { topic: "payments".into(), partition: 2, offset: 41 }, None)
    }

    #[test]
    fn keeps_headers_but_for_server_directives() {
        let mut message = message();
        let null = Header { name: "null".into(), value: None };
        message.headers = vec![Header::new("tenant-id", "acme"), Header::new("Nats-Msg-Id", "1"), null.clone()];
        let expected = [
            Header::new("tenant-id", "acme"),
            null,
            Header::new("dead-letter-origin", "payments/2/41"),
            Header::new("dead-letter-attempts", "3"),
            Header::new("dead-letter-error", "no  Injected: header"),
        ];
        assert_eq!(headers(&message, 3, "no\r\nInjected: header"), expected);
    }

    #[test]
    fn cuts_a_long_error_between_characters() {
        let headers = headers(&message(), 1, &"é".repeat(100_000));
        assert_eq!(headers[2], Header::new("dead-letter-error", "é".repeat(512)));
    }
}
