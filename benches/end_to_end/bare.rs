//! The least that each client can do: no retries, no dead letters, no care for rebalances.

use std::{env, error::Error, thread, time::Duration};

use ackid_suites::reference::BulkHandler;
use async_nats::jetstream::{self, consumer::pull};
use futures::{FutureExt, StreamExt};
use rdkafka::{
    ClientConfig, Message,
    consumer::{BaseConsumer, Consumer},
};

pub(crate) const ARGUMENT: &str = "bare-consumer";

type Outcome = Result<(), Box<dyn Error + Send + Sync>>;

/// Runs until it is killed. Like the reference consumer, it has one thread for its tasks.
#[tokio::main(flavor = "current_thread")]
pub(crate) async fn consume() -> Outcome {
    let handler = BulkHandler::start(env::var("ACKID_BULK_URL")?.parse()?)?;
    let (servers, source, group) = (env::var("ACKID_SERVERS")?, env::var("ACKID_SOURCE")?, env::var("ACKID_GROUP")?);
    if env::var("ACKID_BROKER")? == "kafka" {
        let (ended, end) = tokio::sync::oneshot::channel();
        thread::spawn(move || ended.send(kafka(&handler, &servers, &source, &group)));
        return end.await?;
    }
    let config = pull::Config { durable_name: Some(group), ..pull::Config::default() };
    let durable = jetstream::new(async_nats::connect(servers).await?).create_consumer_on_stream(config, source).await?;
    // As many as the reference consumer prefetches.
    let mut messages = durable.stream().max_messages_per_batch(512).messages().await?;
    while let Some(message) = messages.next().await.transpose()? {
        handler.call(&message.payload).await?;
        message.ack().await?;
    }
    Ok(())
}

fn kafka(handler: &BulkHandler, servers: &str, topic: &str, group: &str) -> Outcome {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", servers).set("group.id", group).set("auto.offset.reset", "earliest");
    // The reference consumer's fetch settings. By default librdkafka rests for a second whenever its queue fills.
    config
        .set("fetch.queue.backoff.ms", "10")
        .set("queued.max.messages.kbytes", "4096")
        .set("fetch.max.bytes", "4194304");
    let consumer: BaseConsumer = config.create()?;
    consumer.subscribe(&[topic])?;
    loop {
        if let Some(message) = consumer.poll(Duration::from_millis(100)).transpose()? {
            handler.call(message.payload().unwrap_or_default()).now_or_never().ok_or("it takes no handler time")??;
        }
    }
}
