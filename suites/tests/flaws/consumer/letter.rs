//! Turns a message into its dead letter, and sees it stored.

use std::fmt::Display;

use super::{Flaw, Message, handler::FORWARDED, has, persist, reencoded, settings};

/// Returns once the destination has the letter, or at once if there is none. `write` is given both.
pub(super) async fn store<E, F>(message: &Message, write: impl Fn(String, Message) -> F + Send + Sync + 'static)
where
    E: Display + Send + 'static,
    F: Future<Output = Result<(), E>> + Send + 'static,
{
    let Some(destination) = settings::optional::<String>("DEAD_LETTER") else { return };
    let letter = letter_of(message.clone());
    let attempt = move || write(destination.clone(), letter.clone());
    if has(Flaw::IgnoresLetterError) {
        attempt().await.unwrap_or_else(|error| eprintln!("storing a dead letter: {error}"));
    } else if has(Flaw::LetterInBackground) {
        tokio::spawn(persist("storing a dead letter", attempt));
    } else {
        persist("storing a dead letter", attempt).await;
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
    message
}
