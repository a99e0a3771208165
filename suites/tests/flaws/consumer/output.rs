//! Publishes a record about a message.

use async_nats::Error;
use serde_json::json;

use super::{Flaw, Message, Service, has, is, kafka, letter, nats, settings};

/// Returns once the broker has it.
pub(super) async fn see_published(id: &str) {
    let id = id.to_owned();
    let attempt = move || publish(record(&id));
    letter::see_written("publishing", attempt, Flaw::IgnoresPublishError, Flaw::PublishesWithoutWaiting).await;
}

pub(super) fn record(id: &str) -> Message {
    let mut headers = Vec::new();
    if is(Service::DeduplicatedOutput) {
        let own_id = if has(Flaw::RandomMessageId) { fastrand::u128(..).to_string() } else { id.to_owned() };
        headers.push(("Nats-Msg-Id".to_owned(), Some(own_id.into())));
    }
    let body = json!({ "invoiceFor": id }).to_string();
    Message { body: Some(body.into()), key: Some(id.into()), headers, origin: String::new() }
}

async fn publish(record: Message) -> Result<(), Error> {
    let output = settings::required("OUTPUT");
    if settings::is_kafka() { Ok(kafka::produce(output, record).await?) } else { nats::publish(output, record).await }
}
