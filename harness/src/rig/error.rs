//! What can go wrong with brokers and proxies, and the deadlines that turn a hang into one of these errors.

use std::{error::Error, iter, path::PathBuf, time::Duration};

use kafka_protocol::ResponseError;
use tokio::time::{Instant, sleep, timeout};

use super::tool::Tool;

/// The longest that one request to a running server may take.
pub(crate) const REQUEST: Duration = Duration::from_secs(60);
/// The longest that a server may take to start, with many others starting beside it.
pub(crate) const STARTUP: Duration = Duration::from_secs(180);

pub(crate) type Result<T> = std::result::Result<T, StackError>;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum StackError {
    /// This stack cannot do that: the scenario is skipped, with this reason.
    #[error("{0}")]
    Unsupported(String),
    /// PostgreSQL rejects the subject's schema, table or column.
    #[error("{0}")]
    BadSchema(String),
    #[error("{name} is missing: {remedy}")]
    Missing { name: &'static str, remedy: String },
    #[error("could not fetch {tool}: {cause}\nCheck the network and run again, or point {} at your own copy.", tool.spec().path_variable)]
    Fetch { tool: Tool, cause: String },
    #[error(
        "no container engine answers at {address}: {cause}. Start Docker, or run `podman system service` and point \
         DOCKER_HOST at its socket, or use `--backend local`."
    )]
    Engine { address: String, cause: String },
    #[error(
        "the image {image} is missing and could not be pulled: {cause}. Pull it yourself, name another in {}, or use \
         `--backend local`.", tool.spec().image_variable
    )]
    Image { tool: Tool, image: String, cause: String },
    #[error(
        "{tool} died ({status}). Read {} and run again; if memory ran out, lower `--jobs`.{last_output}", log.display()
    )]
    Died { tool: Tool, status: String, log: PathBuf, last_output: String },
    #[error("{server} does not answer: {cause}. {remedy}")]
    Unreachable { server: String, cause: String, remedy: &'static str },
    #[error("Kafka refused to {action}: {error}")]
    Refused { action: &'static str, error: ResponseError },
    /// A change was accepted but does not show yet.
    #[error("gave up waiting for {0}; if the machine is overloaded, lower `--jobs`")]
    Pending(&'static str),
    #[error("could not {action}: {cause}")]
    Failed { action: &'static str, cause: String },
}

impl StackError {
    pub(crate) fn failed(action: &'static str, cause: impl Into<String>) -> Self {
        Self::Failed { action, cause: cause.into() }
    }

    /// Keeps the diagnosis of a death, and explains any other failure as a server that does not answer.
    pub(crate) fn unreachable(self, server: impl Into<String>, remedy: &'static str) -> Self {
        match self {
            Self::Died { .. } | Self::Unreachable { .. } => self,
            other => Self::Unreachable { server: server.into(), cause: other.to_string(), remedy },
        }
    }

    fn passes(&self) -> bool {
        match self {
            Self::Refused { error, .. } => error.is_retriable(),
            other => matches!(other, Self::Pending(_)),
        }
    }
}

/// The innermost cause, which is the one that says what happened.
pub(crate) fn root_cause(error: &(dyn Error + 'static)) -> String {
    iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

pub(crate) trait Context<T> {
    /// The action completes "could not ...".
    fn to(self, action: &'static str) -> Result<T>;
}

impl<T, E: Into<Box<dyn Error + Send + Sync>>> Context<T> for std::result::Result<T, E> {
    fn to(self, action: &'static str) -> Result<T> {
        self.map_err(|error| StackError::failed(action, root_cause(&*error.into())))
    }
}

pub(crate) async fn within<T>(
    limit: Duration,
    action: &'static str,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let late = |_| StackError::failed(action, format!("no answer in {}", humantime::format_duration(limit)));
    timeout(limit, work).await.map_err(late)?
}

/// Repeats an attempt for as long as it fails in a way that passes, such as a leader that is not elected yet.
pub(crate) async fn patiently<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    let deadline = Instant::now() + REQUEST;
    let mut pause = Duration::from_millis(10);
    loop {
        match attempt().await {
            Err(error) if error.passes() && Instant::now() < deadline => sleep(pause).await,
            outcome => return outcome,
        }
        pause = (pause * 2).min(Duration::from_millis(200));
    }
}
