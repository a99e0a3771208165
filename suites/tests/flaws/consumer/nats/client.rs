//! The connection to NATS, and messages on their way in and out.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use async_nats::{Client, ConnectOptions, Error, Event, HeaderMap, jetstream::Context};

use crate::consumer::{Flaw, Message, PAUSE, halt, has, letter, settings};

static WAS_DISCONNECTED: AtomicBool = AtomicBool::new(false);

pub(super) fn was_disconnected() -> bool {
    WAS_DISCONNECTED.load(Ordering::Relaxed)
}

pub(super) async fn connect() -> Client {
    let mut options = ConnectOptions::new()
        .retry_on_initial_connect()
        .max_reconnects(has(Flaw::ReconnectBudget).then_some(20))
        .reconnect_delay_callback(|_| if has(Flaw::ReconnectStorm) { Duration::from_millis(5) } else { PAUSE })
        .connection_timeout(settings::io_timeout())
        .ping_interval(settings::io_timeout())
        .event_callback(|event| async move {
            WAS_DISCONNECTED.fetch_or(event == Event::Disconnected, Ordering::Relaxed);
            // The client would try a rejected login for ever, and this event is the only sign of it.
            let rejected = matches!(&event, Event::ClientError(error) if error.to_string().contains("authorization"));
            if rejected && !has(Flaw::RetriesRejectedLogin) {
                halt(event);
            }
        });
    if let Some((user, password)) = settings::login() {
        options = options.user_and_password(user, password);
    }
    let servers: String = settings::required("SERVERS");
    options.connect(servers.split(',').collect::<Vec<_>>()).await.expect("valid addresses")
}

pub(super) fn message(body: &[u8], headers: Option<&HeaderMap>) -> Message {
    let headers = headers.into_iter().flat_map(HeaderMap::iter);
    let headers = headers.flat_map(|(name, values)| values.iter().map(|value| (name.to_string(), value.to_string())));
    Message { body: Some(body.to_vec()), key: None, headers: headers.collect() }
}

pub(super) async fn dead_letter(jetstream: &Context, message: &Message) {
    let jetstream = jetstream.clone();
    letter::store(message, move |subject, letter| publish(jetstream.clone(), subject, letter)).await;
}

async fn publish(jetstream: Context, subject: String, message: Message) -> Result<(), Error> {
    let mut headers = HeaderMap::new();
    message.headers.into_iter().for_each(|(name, value)| headers.append(name, value));
    jetstream.publish_with_headers(subject, headers, message.body.unwrap_or_default().into()).await?.await?;
    Ok(())
}
