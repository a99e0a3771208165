//! Turns a message into its dead letter, and sees it stored.

use std::{
    collections::BTreeMap,
    fmt::Display,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use tokio::sync::Semaphore;

use super::{Flaw, Message, as_text, envelope, handler::FORWARDED, has, persist, reencoded, settings, wear};

/// The bytes of the letters that are being written. Only a flaw heeds its limit.
static QUEUE: Semaphore = Semaphore::const_new(4 << 20);

/// Returns once the destination has the letter, or at once if there is none. `write` is given both.
pub(super) async fn store<E, F>(message: &Message, write: impl Fn(String, Message) -> F + Send + Sync + 'static)
where
    E: Display + Send + 'static,
    F: Future<Output = Result<(), E>> + Send + 'static,
{
    let Some(destination) = settings::optional::<String>("DEAD_LETTER") else { return };
    let size = message.body.as_ref().map_or(0, Vec::len) as u32;
    let room = QUEUE.try_acquire_many(size);
    if wear::is_letter_over_its_cap(message) || room.is_err() && has(Flaw::DropsLetterWhenQueueFull) {
        return eprintln!("dropping the dead letter of {}", message.origin);
    }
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
    if has(Flaw::HeadersInAMap) {
        message.headers = BTreeMap::from_iter(message.headers).into_iter().collect();
    }
    for value in message.headers.iter_mut().flat_map(|(_, value)| value) {
        if has(Flaw::HeadersAsText) {
            *value = as_text(value);
        }
        if has(Flaw::CutsLongHeaders) {
            value.truncate(32 << 10);
        }
    }
    if has(Flaw::LetterIdFromBody) || has(Flaw::LetterIdFromSequence) {
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&message.body).to_string();
        let id = if has(Flaw::LetterIdFromBody) { hash } else { message.origin.clone() };
        message.headers.push(("Nats-Msg-Id".to_owned(), Some(id.into())));
    }
    if has(Flaw::KeyAsText) {
        message.key = message.key.as_deref().map(as_text);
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
