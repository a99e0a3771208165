//! Creates two streams, publishes three notifications, then consumes them until Ctrl-C.
//!
//! Start `nats-server -js -a 127.0.0.1`, then `cargo run --example nats -- nats://127.0.0.1:4222`.

use ackid_reference::nats::{Config, Consumer};
use ackid_reference::policy::Backoff;
use ackid_reference::{Context, Failure, Handler, Message};
use async_nats::jetstream::{self, stream};

struct Notifications;

impl Handler for Notifications {
    async fn handle(&self, message: &Message, context: Context<'_>) -> Result<(), Failure> {
        println!("{}: delivery {}", message.origin, context.attempt);
        match message.payload.as_deref() {
            Some(b"unreachable phone") => Err(Failure::retryable("the push service timed out")),
            Some(b"unknown phone") => Err(Failure::permanent("no such device")),
            _ => Ok(()),
        }
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    tracing_subscriber::fmt::init();
    let server = std::env::args().nth(1).ok_or("give the server's nats://host:port")?;

    let jetstream = jetstream::new(async_nats::connect(&server).await?);
    for (name, subject) in [("PUSH", "push.send"), ("PUSH_DEAD", "push.dead-letter")] {
        let stream = stream::Config { name: name.into(), subjects: vec![subject.into()], ..Default::default() };
        jetstream.get_or_create_stream(stream).await?;
    }
    for phone in ["working phone", "unreachable phone", "unknown phone"] {
        jetstream.publish("push.send", phone.into()).await?.await?;
    }

    let mut config = Config::new(server, "PUSH", "sender");
    config.dead_letter_subject = Some("push.dead-letter".into());
    config.policy.backoff = Some(Backoff::default());
    Consumer::new(config, Notifications).run(async { drop(tokio::signal::ctrl_c().await) }).await?;
    Ok(())
}
