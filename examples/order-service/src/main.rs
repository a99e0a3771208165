//! Stores an order for each message, exactly once, and publishes an event for each order, at least once.

mod orders;
mod output;
mod relay;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use ackid_reference::{kafka, nats};
use ackid_suites::reference::{Broker, SettingError, Variables};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;
use tracing::error;

use orders::Orders;
use output::Output;
use relay::Relay;

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Setting(#[from] SettingError),
    #[error(transparent)]
    Broker(#[from] ackid_reference::Error),
    #[error("cannot listen for SIGTERM: {0}")]
    Signal(#[from] std::io::Error),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_ansi(false).init();
    let Err(error) = serve().await else { return ExitCode::SUCCESS };
    error!("{error}");
    ExitCode::FAILURE
}

async fn serve() -> Result<(), Error> {
    let mut terminate = signal(SignalKind::terminate())?;
    let variables = Variables::of_process();
    let broker = variables.broker()?;

    let database: PgConnectOptions = variables.required("ACKID_POSTGRES_URL")?;
    // Or a frozen instance would keep its inbox row locked, and block the one that takes its message over.
    let database = database.options([("idle_in_transaction_session_timeout", "10s")]);
    // One connection for each call, and one for the relay. They are made when needed, so the database may start later.
    let pool = PgPoolOptions::new()
        .max_connections(variables.required::<u32>("ACKID_CONCURRENCY")?.saturating_add(1))
        .acquire_timeout(Duration::from_secs(5))
        .connect_lazy_with(database);

    let placed = Arc::new(Notify::new());
    let orders = Orders { pool: pool.clone(), placed: Arc::clone(&placed) };
    let output = Output::open(&broker, variables.required("ACKID_OUTPUT")?).await?;
    let mut relay = Relay { pool, output, placed };

    let shutdown = async { _ = terminate.recv().await };
    let consume = async {
        match broker {
            Broker::Kafka(config) => kafka::Consumer::new(*config, orders).run(shutdown).await,
            Broker::Nats(config) => nats::Consumer::new(*config, orders).run(shutdown).await,
        }
    };
    // Whichever of the two has its login rejected ends both.
    tokio::select! {
        consumed = consume => consumed?,
        relayed = relay.run() => match relayed? {},
    }
    Ok(relay.finish().await?)
}
