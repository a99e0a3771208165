//! Requests to JetStream, with refusals told from denials and from silence.
//!
//! async-nats has typed calls, but they drop the fields that they do not know, and report a denial as a timeout.

use async_nats::jetstream::ErrorCode;
use async_nats::jetstream::response::Response;
use async_nats::{Request, RequestErrorKind};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tracing::warn;

use super::link::Link;
use crate::policy::Backoff;

#[derive(Debug, thiserror::Error)]
pub(super) enum ApiError {
    #[error("this user may not publish to `{0}`")]
    Denied(String),
    #[error("{0}")]
    Refused(async_nats::jetstream::Error),
    #[error("it passes the server's `max_payload` of {0} bytes")]
    TooLarge(usize),
    #[error("no answer to `{subject}`: {reason}")]
    Unanswered { subject: String, reason: String },
}

impl ApiError {
    pub(super) fn is(&self, code: ErrorCode) -> bool {
        matches!(self, Self::Refused(error) if error.error_code() == code)
    }

    /// The server's status, as HTTP would have it, unless the refusal is only over servers that are down.
    pub(super) fn status(&self) -> Option<usize> {
        match self {
            Self::Refused(error) if !self.is(ErrorCode::CLUSTER_NO_PEERS) => Some(error.code()),
            _ => None,
        }
    }
}

impl Link {
    /// Makes the API call that is named by `call`, such as `STREAM.INFO.orders`.
    pub(super) async fn ask<T: DeserializeOwned>(&self, call: &str, body: Value) -> Result<T, ApiError> {
        self.request(&self.subject_of(call), Request::new().payload(body.to_string().into())).await
    }

    /// `None` if the server answers that what was asked about is `absent`.
    pub(super) async fn find<T: DeserializeOwned>(
        &self,
        call: &str,
        body: Value,
        absent: ErrorCode,
    ) -> Result<Option<T>, ApiError> {
        self.ask(call, body).await.map(Some).or_else(|error| if error.is(absent) { Ok(None) } else { Err(error) })
    }

    /// The streams whose subjects overlap with `subject`.
    pub(super) async fn streams_of(&self, subject: &str) -> Result<Vec<String>, ApiError> {
        let mut reply: Value = self.ask("STREAM.NAMES", serde_json::json!({ "subject": subject })).await?;
        Ok(serde_json::from_value(reply["streams"].take()).unwrap_or_default())
    }

    pub(super) fn subject_of(&self, call: &str) -> String {
        format!("{}{call}", self.api_prefix)
    }

    /// An API call, or a write to a stream.
    pub(super) async fn request<T: DeserializeOwned>(&self, subject: &str, request: Request) -> Result<T, ApiError> {
        let reply = self.exchange(subject, request).await?;
        match serde_json::from_slice(&reply.payload).map_err(|error| unanswered(subject, error))? {
            Response::Ok(answer) => Ok(answer),
            Response::Err { error } => Err(ApiError::Refused(error)),
        }
    }

    pub(super) async fn exchange(&self, subject: &str, request: Request) -> Result<async_nats::Message, ApiError> {
        let mut session = self.session().await;
        // The server may name the subject without its domain.
        let denied = self.denial_of(subject.strip_prefix(&self.api_prefix).unwrap_or(subject));
        tokio::select! {
            biased;
            reply = self.client.send_request(subject.to_owned(), request) => reply.map_err(|error| match error.kind() {
                RequestErrorKind::MaxPayloadExceeded => ApiError::TooLarge(self.client.max_payload()),
                _ => unanswered(subject, error),
            }),
            () = denied => Err(ApiError::Denied(subject.into())),
            () = session.ended() => Err(unanswered(subject, "the connection was lost")),
        }
    }
}

pub(super) fn unanswered(subject: &str, reason: impl ToString) -> ApiError {
    ApiError::Unanswered { subject: subject.into(), reason: reason.to_string() }
}

/// Repeats `attempt` until it succeeds.
pub(super) async fn insist<T, F: Future<Output = Result<T, ApiError>>>(goal: &str, attempt: impl Fn() -> F) -> T {
    let mut failures = 0u32;
    loop {
        match attempt().await {
            Ok(done) => return done,
            Err(error) => warn!(%error, "cannot {goal}, trying again"),
        }
        failures = failures.saturating_add(1);
        Backoff::RECOVERY.wait(failures).await;
    }
}
