//! A nats-server for each test, with the streams `orders` and `dead`.

mod certificates;
mod dead_letters;
mod durables;
mod odd_headers;
mod publisher;
mod sources;
mod stranded;

use std::time::Duration;

use ackid_harness::workbench::BareBroker;
use ackid_reference::nats::{Config, Consumer};
use base64::prelude::*;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::probe::{Running, until};

struct Nats {
    broker: BareBroker,
    client: async_nats::Client,
}

/// A message as the server keeps it.
struct Stored {
    headers: Vec<u8>,
    payload: Vec<u8>,
}

impl Stored {
    fn values(&self, name: &str) -> Vec<&str> {
        let lines = str::from_utf8(&self.headers).unwrap().lines();
        lines.filter_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).collect()
    }
}

impl Nats {
    async fn start() -> Self {
        Self::with("jetstream {}").await
    }

    async fn with(settings: &str) -> Self {
        let broker = BareBroker::nats(settings).await.unwrap();
        let nats = Self { client: async_nats::connect(broker.address.to_string()).await.unwrap(), broker };
        nats.set("STREAM.CREATE.orders", json!({ "name": "orders", "subjects": ["orders.>"] })).await;
        nats.set("STREAM.CREATE.dead", json!({ "name": "dead", "subjects": ["dead"] })).await;
        nats
    }

    /// The library's defaults, but for the timer.
    fn config(&self) -> Config {
        let mut config = Config::new(format!("nats://{}", self.broker.address), "orders", "billing");
        config.policy.ack_wait = Duration::from_secs(1);
        config
    }

    fn config_with_destination(&self) -> Config {
        let mut config = self.config();
        config.dead_letter_subject = Some("dead".into());
        config
    }

    async fn ask(&self, call: &str, body: Value) -> Value {
        let reply = self.client.request(format!("$JS.API.{call}"), body.to_string().into()).await.unwrap();
        serde_json::from_slice(&reply.payload).unwrap()
    }

    async fn set(&self, call: &str, body: Value) -> Value {
        let reply = self.ask(call, body).await;
        assert_eq!(reply["error"], Value::Null, "{call}");
        reply
    }

    /// Makes or changes the durable, as an operator would.
    async fn set_durable(&self, mut config: Value) -> Value {
        config["durable_name"] = "billing".into();
        let body = json!({ "stream_name": "orders", "config": config });
        self.set("CONSUMER.CREATE.orders.billing", body).await["config"].take()
    }

    async fn durable(&self) -> Value {
        self.ask("CONSUMER.INFO.orders.billing", json!({})).await
    }

    async fn await_all_acknowledged(&self) {
        let is_done = |durable: Value| durable["num_pending"] == 0 && durable["num_ack_pending"] == 0;
        until("every ack", async || is_done(self.durable().await).then_some(())).await;
    }

    async fn publish(&self, payloads: &[&str]) {
        for payload in payloads {
            self.publish_raw(b"orders.eu", b"", payload.as_bytes()).await;
        }
    }

    /// Speaks the protocol itself, since async-nats sends only what it can read.
    async fn publish_raw(&self, subject: &[u8], headers: &[u8], payload: &[u8]) {
        let mut socket = BufReader::new(TcpStream::connect(self.broker.address).await.unwrap());
        let sizes = format!(" reply {} {}\r\n", headers.len(), headers.len() + payload.len());
        let greeting = b"CONNECT {\"headers\":true,\"verbose\":false}\r\nSUB reply 1\r\nHPUB ";
        socket.write_all(&[greeting, subject, sizes.as_bytes(), headers, payload, b"\r\n"].concat()).await.unwrap();
        let mut lines = socket.lines();
        while !lines.next_line().await.unwrap().expect("the publish is confirmed").starts_with("{\"stream\"") {}
    }

    async fn dead_letter(&self, sequence: u64) -> Stored {
        let found = until("a dead letter", async || {
            self.ask("STREAM.MSG.GET.dead", json!({ "seq": sequence })).await.get("message").cloned()
        });
        let found = found.await;
        let part = |name: &str| BASE64_STANDARD.decode(found[name].as_str().unwrap_or_default()).unwrap();
        Stored { headers: part("hdrs"), payload: part("data") }
    }

    async fn count(&self, stream: &str) -> u64 {
        self.set(&format!("STREAM.INFO.{stream}"), json!({})).await["state"]["messages"].as_u64().unwrap()
    }
}

fn run(config: Config) -> Running {
    launch(false, config)
}

fn launch(hangs: bool, config: Config) -> Running {
    Running::start(hangs, |probe, stop| Consumer::new(config, probe).run(async { drop(stop.await) }))
}

/// Each instance crashes during its first call. None finishes a message, in whichever order they are delivered.
async fn crash(config: &Config, times: u32) {
    let mut config = config.clone();
    // So that the other messages spend their deliveries with no call at all.
    config.calls.concurrency = 1;
    for _ in 0..times {
        let mut running = launch(true, config.clone());
        running.call().await;
        running.crash().await;
    }
}
