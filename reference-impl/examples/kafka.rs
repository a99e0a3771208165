//! Publishes an order's events under one key, then consumes the topic until Ctrl-C.
//!
//! `cargo run --example kafka -- 127.0.0.1:9092`. The topics `orders` and `orders.dead-letter` must exist.

use ackid_reference::kafka::{Config, Connection, Consumer, Publisher};
use ackid_reference::{Context, Failure, Handler, Header, Message};

struct Orders;

impl Handler for Orders {
    async fn handle(&self, message: &Message, context: Context<'_>) -> Result<(), Failure> {
        let event = str::from_utf8(message.payload.as_deref().unwrap_or_default()).map_err(Failure::permanent)?;
        if event == "paid" && context.attempt == 1 {
            return Err(Failure::retryable("the ledger is busy"));
        }
        println!("{}: {event} for tenant {:?}", message.origin, context.tenant);
        Ok(())
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    tracing_subscriber::fmt::init();
    let connection = Connection::new(std::env::args().nth(1).ok_or("give the broker's host:port")?);

    let publisher = Publisher::new(&connection)?;
    let headers = [Header::new("tenant-id", "acme")];
    for event in [&b"created"[..], b"paid", b"\xff is not text", b"shipped"] {
        publisher.publish("orders", Some(b"8842"), Some(event), &headers).await?;
    }

    let mut config = Config::new(connection, "orders", "fulfilment");
    config.dead_letter_topic = Some("orders.dead-letter".into());
    let interrupted = async { drop(tokio::signal::ctrl_c().await) };
    Ok(Consumer::new(config, Orders).run(interrupted).await?)
}
