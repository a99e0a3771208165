//! Errors that polling reports, sorted by what can be done about them.

use std::collections::HashSet;

use rdkafka::error::{KafkaError, RDKafkaErrorCode};

use crate::login::CERTIFICATE_ALERTS;

/// What an error means for the client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PollErrorKind {
    /// It may pass: a lost connection, a timeout, denied authorization.
    Transient,
    /// This client is unusable, though a new one may work.
    Fatal,
    /// The broker refused the credentials, the mechanism or the client certificate, or its certificate is not trusted.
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
    /// It only says that connections were lost, which the client mends by itself.
    pub is_disconnect: bool,
}

impl PollError {
    /// An error, for example to test a strategy with.
    pub fn new(kind: PollErrorKind, reason: impl Into<String>) -> Self {
        Self { kind, reason: reason.into(), is_disconnect: false }
    }

    pub(super) fn classify(error: &KafkaError, reason: &str) -> Self {
        use RDKafkaErrorCode::{
            AllBrokersDown, Authentication, BrokerTransportFailure, Fatal, SSL, SaslAuthenticationFailed,
            UnsupportedSASLMechanism,
        };
        // librdkafka gives a login that was cut short the same code as a wrong password. Only the text differs.
        let cut_short =
            ["failed: Local:", "Disconnected", "Failed to acquire"].iter().any(|sign| reason.contains(sign));
        let kind = match error.rdkafka_error_code() {
            _ if refuses_certificate(reason) => PollErrorKind::LoginRejected,
            Some(Authentication) if !cut_short => PollErrorKind::LoginRejected,
            Some(SaslAuthenticationFailed | UnsupportedSASLMechanism) => PollErrorKind::LoginRejected,
            // A handshake that was cut short has this code too.
            Some(SSL) if reason.contains("certificate verify failed") => PollErrorKind::LoginRejected,
            Some(Fatal) => PollErrorKind::Fatal,
            _ if matches!(error, KafkaError::MessageConsumptionFatal(_)) => PollErrorKind::Fatal,
            _ => PollErrorKind::Transient,
        };
        let is_disconnect = kind == PollErrorKind::Transient
            && matches!(error.rdkafka_error_code(), Some(AllBrokersDown | BrokerTransportFailure));
        Self { kind, reason: if reason.is_empty() { error.to_string() } else { reason.to_owned() }, is_disconnect }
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
        && !refuses_certificate(reason)
}

/// Whether it calls every broker down without having tried all bootstrap `servers`. A starting client adds them one by
/// one, and the first can refuse before the next is added. Its text then counts too few: "1/1 brokers are down".
pub(super) fn overlooks_an_address(error: &KafkaError, reason: &str, servers: &str) -> bool {
    let addresses: HashSet<&str> = servers.split([',', ' ']).filter(|address| !address.is_empty()).collect();
    let counted = reason.split_once('/').and_then(|(count, _)| count.parse::<usize>().ok());
    error.rdkafka_error_code() == Some(RDKafkaErrorCode::AllBrokersDown)
        && counted.is_some_and(|count| count < addresses.len())
}

/// Whether it only says that one topic is missing or denied, in a way that the client gets over by itself once that
/// ends. It does not get over a denied lookup of offsets.
pub(super) fn is_unavailable_topic(error: &KafkaError, reason: &str) -> bool {
    use RDKafkaErrorCode::{TopicAuthorizationFailed, UnknownPartition, UnknownTopic, UnknownTopicOrPartition};
    match error.rdkafka_error_code() {
        Some(UnknownTopicOrPartition | UnknownTopic | UnknownPartition) => true,
        Some(TopicAuthorizationFailed) => {
            ["Subscribed topic not available", "Fetch from broker"].iter().any(|sign| reason.contains(sign))
        }
        _ => false,
    }
}

/// Under TLS 1.3 the alert comes after the handshake, as a failed read with the code of any lost connection.
/// OpenSSL's names for alerts change between versions, and their numbers do not.
fn refuses_certificate(reason: &str) -> bool {
    let digits =
        reason.split_once("SSL alert number ").and_then(|(_, rest)| rest.split(|c: char| !c.is_ascii_digit()).next());
    digits.and_then(|digits| digits.parse().ok()).is_some_and(|alert| CERTIFICATE_ALERTS.contains(&alert))
}

#[cfg(test)]
mod tests {
    use PollErrorKind::{LoginRejected, Transient};
    use RDKafkaErrorCode::{AllBrokersDown, Authentication, BrokerTransportFailure, SSL, TopicAuthorizationFailed};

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

    #[test]
    fn an_alert_about_the_certificate_is_a_rejection_wherever_it_arrives() {
        let first_read = |cause| format!("Receive failed: {cause} (after 1ms in state APIVERSION_QUERY)");
        let handshake = |cause| format!("SSL handshake failed: {cause} (after 9ms in state SSL_HANDSHAKE)");
        for (cause, kind) in [
            ("error:0A000414:SSL routines::sslv3 alert certificate revoked: SSL alert number 44", LoginRejected),
            ("error:0A00045C:SSL routines::tlsv13 alert certificate required: SSL alert number 116", LoginRejected),
            ("error:0A000438:SSL routines::tlsv1 alert internal error: SSL alert number 80", Transient),
            ("Disconnected: connection reset by peer", Transient),
        ] {
            let lost = KafkaError::Global(BrokerTransportFailure);
            assert_eq!(PollError::classify(&lost, &first_read(cause)).kind, kind, "{cause}");
            assert_eq!(PollError::classify(&KafkaError::Global(SSL), &handshake(cause)).kind, kind, "{cause}");
            assert_eq!(is_failed_dial(&lost, &first_read(cause)), kind == Transient, "{cause}");
        }
    }

    #[test]
    fn brokers_are_not_all_down_while_a_bootstrap_address_is_untried() {
        for (reason, servers, overlooks) in [
            ("1/1 brokers are down", "a:9092,b:9092", true),
            ("2/2 brokers are down", "a:9092, b:9092, c:9092", true),
            ("2/2 brokers are down", "a:9092, b:9092,", false),
            ("1/1 brokers are down", "a:9092,a:9092", false),
            ("3/3 brokers are down", "a:9092", false),
        ] {
            let error = KafkaError::Global(AllBrokersDown);
            assert_eq!(overlooks_an_address(&error, reason, servers), overlooks, "{reason} of {servers}");
        }
    }

    #[test]
    fn a_denied_topic_needs_a_new_client_only_if_its_offsets_were_denied() {
        let denied = KafkaError::MessageConsumption(TopicAuthorizationFailed);
        assert!(is_unavailable_topic(&denied, "Fetch from broker 1 failed: Broker: Topic authorization failed"));
        assert!(!is_unavailable_topic(&denied, "Failed to fetch committed offset for group \"billing\" topic orders"));
    }
}
