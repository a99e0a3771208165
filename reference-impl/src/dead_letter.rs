//! What a dead letter adds to its message, and the insistence that it be stored.

use tracing::{info, warn};

use crate::policy::Backoff;
use crate::{Error, Message};

/// Keeps a long error from pushing a large message over the broker's size limit.
const MAX_ERROR_CHARS: usize = 512;

/// The headers that say what happened. The origin is first, as the last to be left out when room is short.
pub(crate) fn notes(message: &Message, attempts: u32, error: &str) -> [(&'static str, String); 3] {
    let error = error.chars().take(MAX_ERROR_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect();
    [
        ("dead-letter-origin", message.origin.to_string()),
        ("dead-letter-attempts", attempts.to_string()),
        ("dead-letter-error", error),
    ]
}

/// Why a write was not confirmed.
pub(crate) enum Refusal {
    /// The same write may succeed later.
    ForNow(String),
    /// The limit that this write will always break.
    ForGood(String),
}

/// Writes the first of the `forms` that the broker will take, however long it takes to answer.
pub(crate) async fn store<T, F: Future<Output = Result<(), Refusal>>>(
    message: &Message,
    destination: &str,
    forms: Vec<T>,
    write: impl Fn(T) -> F,
) -> Result<(), Error>
where
    T: Clone,
{
    let (origin, mut failures, mut last_limit) = (&message.origin, 0u32, String::new());
    for form in forms {
        last_limit = loop {
            match write(form.clone()).await {
                Ok(()) => {
                    info!(%origin, "dead letter stored");
                    return Ok(());
                }
                Err(Refusal::ForGood(limit)) => break limit,
                Err(Refusal::ForNow(error)) => warn!(%origin, error, "dead letter not stored, trying again"),
            }
            failures = failures.saturating_add(1);
            Backoff::RECOVERY.wait(failures).await;
        };
        warn!(%origin, limit = last_limit, "dead letter refused in this form");
    }
    Err(Error::Unstorable { origin: origin.clone(), destination: destination.into(), limit: last_limit })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Origin;

    fn message() -> Message {
        Message::new(Origin::Kafka { topic: "payments".into(), partition: 2, offset: 41 }, None)
    }

    #[test]
    fn an_error_cannot_add_a_header() {
        let values = notes(&message(), 3, "no\r\nInjected: header").map(|(_, value)| value);
        assert_eq!(values, ["payments/2/41", "3", "no  Injected: header"]);
    }

    #[test]
    fn cuts_a_long_error_between_characters() {
        assert_eq!(notes(&message(), 1, &"é".repeat(100_000))[2], ("dead-letter-error", "é".repeat(512)));
    }
}
