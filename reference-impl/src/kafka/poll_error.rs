//! Errors that polling reports, sorted by what can be done about them.

use rdkafka::error::{KafkaError, RDKafkaErrorCode};

/// What an error means for the client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PollErrorKind {
    /// It may pass: a lost connection, a timeout, denied authorization.
    Transient,
    /// This client is unusable, though a new one may work.
    Fatal,
    /// The broker refused the credentials or the mechanism, or its certificate is not trusted.
    LoginRejected,
}

/// An error that the client reported while polling.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
#[non_exhaustive]
pub struct PollError {
    /// What it means for the client.
    pub kind: PollErrorKind,
    /// librdkafka's description.
    pub reason: String,
}

impl PollError {
    /// An error, for example to test a strategy with.
    pub fn new(kind: PollErrorKind, reason: impl Into<String>) -> Self {
        Self { kind, reason: reason.into() }
    }

    pub(super) fn classify(error: &KafkaError, reason: &str) -> Self {
        use RDKafkaErrorCode::{Authentication, Fatal, SSL, SaslAuthenticationFailed, UnsupportedSASLMechanism};
        // librdkafka gives a login that was cut short the same code as a wrong password. Only the text differs.
        let cut_short =
            ["failed: Local:", "Disconnected", "Failed to acquire"].iter().any(|sign| reason.contains(sign));
        let kind = match error.rdkafka_error_code() {
            Some(Authentication) if !cut_short => PollErrorKind::LoginRejected,
            Some(SaslAuthenticationFailed | UnsupportedSASLMechanism) => PollErrorKind::LoginRejected,
            // A handshake that was cut short has this code too.
            Some(SSL) if reason.contains("certificate verify failed") => PollErrorKind::LoginRejected,
            Some(Fatal) => PollErrorKind::Fatal,
            _ if matches!(error, KafkaError::MessageConsumptionFatal(_)) => PollErrorKind::Fatal,
            _ => PollErrorKind::Transient,
        };
        Self::new(kind, if reason.is_empty() { error.to_string() } else { reason.to_owned() })
    }
}

/// Whether it only says that one address could not be reached. The client goes on with the others, and has an error
/// of its own for when none is left.
pub(super) fn is_failed_dial(error: &KafkaError, reason: &str) -> bool {
    use RDKafkaErrorCode::{BrokerTransportFailure, OperationTimedOut, Resolve};
    matches!(error.rdkafka_error_code(), Some(BrokerTransportFailure | OperationTimedOut | Resolve))
        && ["in state CONNECT", "in state TRY_CONNECT", "in state APIVERSION_QUERY", "in state SSL_HANDSHAKE"]
            .iter()
            .any(|state| reason.contains(state))
}

#[cfg(test)]
mod tests {
    use PollErrorKind::{LoginRejected, Transient};
    use RDKafkaErrorCode::{Authentication, BrokerTransportFailure, SSL, TopicAuthorizationFailed};

    use super::*;

    #[test]
    fn only_an_answer_from_the_broker_is_a_rejection() {
        for (code, reason, kind) in [
            (Authentication, "SASL authentication error: Authentication failed: invalid credentials", LoginRejected),
            (
                Authentication,
                "SASL PLAIN mechanism handshake failed: Broker: Unsupported SASL mechanism",
                LoginRejected,
            ),
            (Authentication, "SASL PLAIN mechanism handshake failed: Local: Broker transport failure", Transient),
            (Authentication, "SASL PLAIN mechanism handshake failed: Local: Timed out", Transient),
            (Authentication, "Disconnected: hung up from peer in state AUTH_LEGACY", Transient),
            (BrokerTransportFailure, "SASL authentication error: SaslAuthenticateRequest failed", Transient),
            (SSL, "SSL handshake failed: error:0A000086:SSL routines::certificate verify failed", LoginRejected),
            (SSL, "SSL handshake failed: error:0A000126:SSL routines::unexpected eof while reading", Transient),
            (TopicAuthorizationFailed, "Broker: Topic authorization failed", Transient),
        ] {
            assert_eq!(PollError::classify(&KafkaError::Global(code), reason).kind, kind, "{reason}");
        }
    }
}
