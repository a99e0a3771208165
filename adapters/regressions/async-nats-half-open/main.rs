//! A consumer that polls: it sends a pull at least every second, whether or not the last one was answered.

use std::{env, time::Duration};

use async_nats::{ConnectOptions, Error, Message, jetstream};
use futures::StreamExt;
use tokio::time::timeout;

const POLL: Duration = Duration::from_secs(1);

#[tokio::main]
async fn main() -> Result<(), Error> {
    let milliseconds = |name| Ok::<_, Error>(Duration::from_millis(env::var(name)?.parse()?));
    let client = ConnectOptions::new()
        .ping_interval(milliseconds("ACKID_IO_TIMEOUT_MS")?)
        .event_callback(|event| async move { eprintln!("{event}") })
        .connect(env::var("ACKID_SERVERS")?)
        .await?;
    let config = jetstream::consumer::pull::Config {
        durable_name: Some(env::var("ACKID_GROUP")?),
        ack_wait: milliseconds("ACKID_ACK_WAIT_MS")?,
        max_deliver: env::var("ACKID_ATTEMPTS")?.parse()?,
        ..Default::default()
    };
    let consumer = jetstream::new(client).create_consumer_on_stream(config, env::var("ACKID_SOURCE")?).await?;
    let http = reqwest::Client::builder().no_proxy().build()?;
    let pull = async || consumer.batch().max_messages(1).expires(POLL / 2).messages().await?.next().await.transpose();
    loop {
        match timeout(POLL, pull()).await {
            Ok(Ok(Some(message))) => {
                call_handler(&http, &message).await?;
                message.ack().await?;
            }
            Ok(Ok(None)) => {}
            Ok(Err(error)) => eprintln!("pulling: {error}"),
            Err(_) => eprintln!("the pull was not answered"),
        }
    }
}

async fn call_handler(http: &reqwest::Client, message: &Message) -> Result<(), Error> {
    let mut request = http.post(env::var("ACKID_HANDLER_URL")?).body(message.payload.clone());
    for name in ["ackid-id", "tenant-id", "user-id", "traceparent"] {
        if let Some(value) = message.headers.as_ref().and_then(|headers| headers.get(name)) {
            request = request.header(name, value.as_str());
        }
    }
    request.send().await?.error_for_status()?;
    Ok(())
}
