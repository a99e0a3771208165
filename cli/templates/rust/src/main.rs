//! A plain JetStream consumer: one message at a time, each posted to an HTTP handler.

use std::{env, process, time::Duration};

use async_nats::{
    ConnectOptions, Error, Event, HeaderMap,
    jetstream::{
        self, AckKind, Context, Message,
        consumer::{PullConsumer, pull},
    },
};
use futures::StreamExt;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
    time::{sleep, timeout},
};

const FORWARDED_HEADERS: [&str; 4] = ["ackid-id", "tenant-id", "user-id", "traceparent"];
const PAUSE: Duration = Duration::from_millis(250);
const DRAIN_TIME: Duration = Duration::from_secs(25);

struct Worker {
    jetstream: Context,
    http: reqwest::Client,
    handler_url: String,
    dead_letter: Option<String>,
    attempts: i64,
    ack_wait: Duration,
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    let mut terminate = signal(SignalKind::terminate())?;
    let (stop, stopping) = watch::channel(false);
    let worker = Worker {
        jetstream: connect().await?,
        http: reqwest::Client::builder().no_proxy().build()?,
        handler_url: setting("ACKID_HANDLER_URL")?,
        dead_letter: env::var("ACKID_DEAD_LETTER").ok(),
        attempts: setting("ACKID_ATTEMPTS")?.parse()?,
        ack_wait: milliseconds("ACKID_ACK_WAIT_MS")?,
    };
    tokio::select! {
        ended = worker.consume(stopping) => ended,
        () = async {
            terminate.recv().await;
            stop.send_replace(true);
            sleep(DRAIN_TIME).await;
        } => Err("gave up draining".into()),
    }
}

fn setting(name: &str) -> Result<String, Error> {
    Ok(env::var(name).map_err(|error| format!("{name}: {error}"))?)
}

fn milliseconds(name: &str) -> Result<Duration, Error> {
    Ok(Duration::from_millis(setting(name)?.parse()?))
}

async fn connect() -> Result<Context, Error> {
    let io_timeout = milliseconds("ACKID_IO_TIMEOUT_MS")?;
    let mut options = ConnectOptions::new()
        .retry_on_initial_connect()
        .reconnect_delay_callback(|attempts| if attempts > 1 { PAUSE } else { PAUSE / 3 })
        .connection_timeout(io_timeout)
        .ping_interval(io_timeout)
        .request_timeout(Some(io_timeout))
        .event_callback(|event| async move {
            // The client would try a rejected login for ever, and this event is the only sign of it.
            if matches!(&event, Event::ClientError(error) if error.to_string().contains("authorization violation")) {
                eprintln!("the login was rejected");
                process::exit(1);
            }
        });
    if let (Ok(user), Ok(password)) = (env::var("ACKID_USERNAME"), env::var("ACKID_PASSWORD")) {
        options = options.user_and_password(user, password);
    }
    let servers = setting("ACKID_SERVERS")?;
    let mut jetstream = jetstream::new(options.connect(servers.split(',').collect::<Vec<_>>()).await?);
    jetstream.set_timeout(io_timeout);
    Ok(jetstream)
}

/// Tries until it works. The client reconnects by itself meanwhile.
async fn persist<T>(what: &str, attempt: impl AsyncFn() -> Result<T, Error>) -> T {
    loop {
        match attempt().await {
            Ok(done) => return done,
            Err(error) => eprintln!("{what}: {error}"),
        }
        sleep(PAUSE).await;
    }
}

impl Worker {
    async fn consume(&self, stopping: watch::Receiver<bool>) -> Result<(), Error> {
        let stream = setting("ACKID_SOURCE")?;
        let config = pull::Config {
            durable_name: Some(setting("ACKID_GROUP")?),
            ack_wait: self.ack_wait,
            max_deliver: self.attempts,
            // With more than one pending, later messages overtake one that awaits redelivery.
            max_ack_pending: if env::var("ACKID_ORDERED").is_ok_and(|ordered| ordered == "true") { 1 } else { 1000 },
            ..pull::Config::default()
        };
        let create = async || Ok(self.jetstream.create_consumer_on_stream(config.clone(), &stream).await?);
        let consumer: PullConsumer = persist("creating the consumer", &create).await;
        let pull = async || {
            let mut batch = consumer.batch().max_messages(1).expires(Duration::from_secs(1)).messages().await?;
            let pulled = batch.next().await.transpose();
            if pulled.is_err() {
                // The durable may have been deleted, or have expired.
                create().await?;
            }
            pulled
        };
        while !*stopping.borrow() {
            if let Some(message) = persist("pulling", &pull).await {
                tokio::select! {
                    handled = self.handle(&message) => handled?,
                    () = self.keep_lease(&message) => {}
                }
            }
        }
        Ok(())
    }

    async fn keep_lease(&self, message: &Message) {
        loop {
            sleep(self.ack_wait / 3).await;
            // One that is lost costs a redelivery at worst.
            let _ = message.ack_with(AckKind::Progress).await;
        }
    }

    async fn handle(&self, message: &Message) -> Result<(), Error> {
        let mut request = self.http.post(&self.handler_url).body(message.payload.clone());
        for name in FORWARDED_HEADERS {
            if let Some(value) = message.headers.as_ref().and_then(|headers| headers.get(name)) {
                request = request.header(name, value.as_str());
            }
        }
        let status = request.send().await.map(|response| response.status()).ok();
        if !status.is_some_and(|status| status.is_success()) {
            let is_permanent = status.is_some_and(|status| status.is_client_error());
            if !is_permanent && message.info()?.delivered < self.attempts {
                // Left unanswered, it comes back after AckWait.
                return Ok(());
            }
            persist("storing a dead letter", async || self.store_dead_letter(message).await).await;
        }
        persist("acknowledging", async || timeout(self.ack_wait, message.double_ack()).await?).await;
        Ok(())
    }

    async fn store_dead_letter(&self, message: &Message) -> Result<(), Error> {
        let Some(subject) = self.dead_letter.clone() else { return Ok(()) };
        let mut headers = HeaderMap::new();
        // Nats-* headers were conditions on the first write, and would get this one refused.
        for (name, values) in message.headers.iter().flat_map(HeaderMap::iter) {
            for value in values.iter().filter(|_| !name.to_string().starts_with("Nats-")) {
                headers.append(name.clone(), value.clone());
            }
        }
        let confirmation = self.jetstream.publish_with_headers(subject, headers, message.payload.clone()).await?;
        confirmation.await?;
        Ok(())
    }
}
