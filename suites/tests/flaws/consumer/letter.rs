//! Turns a message into its dead letter, and sees it stored.

use std::fmt::Display;

use super::{Flaw, Message, as_text, envelope, handler::FORWARDED, has, persist, reencoded, settings};

/// Returns once the destination has the letter, or at once if there is none. `write` is given both.
pub(super) async fn store<E, F>(message: &Message, write: impl Fn(String, Message) -> F + Send + Sync + 'static)
where
    E: Display + Send + 'static,
    F: Future<Output = Result<(), E>> + Send + 'static,
{
    let Some(destination) = settings::optional::<String>("DEAD_LETTER") else { return };
    let letter = envelope::wrap(letter_of(message.clone()));
    let attempt = move || write(destination.clone(), letter.clone());
    see_written("storing a dead letter", attempt, Flaw::IgnoresLetterError, Flaw::LetterInBackground).await;
}

/// Repeats a write until it is confirmed, unless the consumer has one of these two flaws.
pub(super) async fn see_written<E, F>(
    what: &'static str,
    attempt: impl Fn() -> F + Send + Sync + 'static,
    ignores_error: Flaw,
    does_not_wait: Flaw,
) where
    E: Display + Send + 'static,
    F: Future<Output = Result<(), E>> + Send + 'static,
{
    if has(ignores_error) {
        attempt().await.unwrap_or_else(|error| eprintln!("{what}: {error}"));
    } else if has(does_not_wait) {
        tokio::spawn(persist(what, attempt));
    } else {
        persist(what, attempt).await;
    }
}

fn letter_of(mut message: Message) -> Message {
    // These were conditions on the first write, and would get this one refused.
    message.headers.retain(|(name, _)| !name.starts_with("Nats-") || has(Flaw::CopiesPublishConditions));
    if has(Flaw::LetterLosesHeaders) {
        message.headers.retain(|(name, _)| FORWARDED.contains(&name.as_str()));
    }
    if has(Flaw::LetterLosesKey) {
        message.key = None;
    }
    if has(Flaw::LetterReencoded) {
        message.body = message.body.map(reencoded);
    }
    if has(Flaw::LetterAsText) {
        message.body = message.body.as_deref().map(as_text);
    }
    message
}
