//! The reference consumer as a subject: set up by the `ACKID_*` variables, with an HTTP request as its handler.

mod bulk_handler;
mod http_handler;
mod settings;

use std::process::ExitCode;

use ackid_reference::{Handler, kafka, nats};
use tokio::signal::unix::{SignalKind, signal};
use tracing::{error, info};

pub use bulk_handler::BulkHandler;
use http_handler::HttpHandler;
pub use settings::{Broker, SettingError, Variables};

#[derive(Debug, thiserror::Error)]
enum SubjectError {
    #[error(transparent)]
    Setting(#[from] SettingError),
    #[error(transparent)]
    Consumer(#[from] ackid_reference::Error),
    #[error("cannot create the HTTP client: {0}")]
    Http(#[from] reqwest::Error),
    #[error("cannot start the runtime: {0}")]
    Runtime(#[from] std::io::Error),
}

/// Consumes until SIGTERM. Exits with 0 after a shutdown, 2 for a bad setting, and 1 when the consumer halted.
///
/// It starts its own runtime, so it must not be called from within one.
pub fn run() -> ExitCode {
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_ansi(false).try_init().ok();
    let Err(error) = run_to_end() else { return ExitCode::SUCCESS };
    error!("{error}");
    match error {
        SubjectError::Setting(_) | SubjectError::Consumer(ackid_reference::Error::Setting { .. }) => ExitCode::from(2),
        _ => ExitCode::FAILURE,
    }
}

fn run_to_end() -> Result<(), SubjectError> {
    // One thread: dozens of these processes run side by side, and they mostly wait.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(consume());
    runtime.shutdown_background();
    result
}

async fn consume() -> Result<(), SubjectError> {
    let variables = Variables::of_process();
    match variables.optional("ACKID_BULK_URL")? {
        Some(url) => consume_with(BulkHandler::start(url)?, &variables).await,
        None => consume_with(HttpHandler::new(variables.required("ACKID_HANDLER_URL")?)?, &variables).await,
    }
}

async fn consume_with(handler: impl Handler, variables: &Variables) -> Result<(), SubjectError> {
    let mut terminate = signal(SignalKind::terminate())?;
    let shutdown = async {
        terminate.recv().await;
        info!("shutting down");
    };
    match variables.broker()? {
        Broker::Kafka(config) => kafka::Consumer::new(*config, handler).run(shutdown).await?,
        Broker::Nats(config) => nats::Consumer::new(*config, handler).run(shutdown).await?,
    }
    Ok(())
}
