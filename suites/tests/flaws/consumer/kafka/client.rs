//! librdkafka's settings and errors, and the producer.

use std::sync::LazyLock;

use rdkafka::{
    ClientConfig,
    error::{KafkaError, KafkaResult, RDKafkaErrorCode},
    message::{Header, OwnedHeaders},
    producer::{FutureProducer, FutureRecord},
    util::Timeout,
};

use super::Member;
use crate::consumer::{Flaw, Message, halt, has, note_disconnect, settings};

static PRODUCER: LazyLock<FutureProducer<Member>> = LazyLock::new(|| {
    let trusts_leader =
        [Flaw::LettersToLeaderOnly, Flaw::ForwardsToLeaderOnly, Flaw::OutputToLeaderOnly].into_iter().any(has);
    let acks = if has(Flaw::AsksForNoAnswer) {
        "0"
    } else if trusts_leader {
        "1"
    } else {
        "all"
    };
    connection_config().set("acks", acks).create_with_context(Member::default()).expect("a producer")
});

pub(super) fn connection_config() -> ClientConfig {
    let mut config = ClientConfig::new();
    config
        .set("bootstrap.servers", settings::required::<String>("SERVERS"))
        .set("socket.timeout.ms", settings::io_timeout().as_millis().to_string())
        .set("reconnect.backoff.ms", "300")
        .set("reconnect.backoff.max.ms", "1000");
    let authority = settings::optional::<String>("TLS_CA");
    if let Some(file) = &authority {
        let verifies = (!has(Flaw::TrustsAnyCertificate)).to_string();
        config.set("security.protocol", "SSL").set("ssl.ca.location", file);
        config.set("enable.ssl.certificate.verification", verifies);
    }
    if let Some((certificate, key)) = settings::certificate() {
        config.set("ssl.certificate.location", certificate).set("ssl.key.location", key);
    }
    if let Some((username, password)) = settings::login() {
        config
            .set("security.protocol", if authority.is_some() { "SASL_SSL" } else { "SASL_PLAINTEXT" })
            .set("sasl.mechanism", settings::required::<String>("SASL_MECHANISM"))
            .set("sasl.username", username)
            .set("sasl.password", password);
    }
    config
}

pub(super) fn consumer_config(group: &str) -> ClientConfig {
    let resets_to_latest = has(Flaw::ResetsToLatest) || has(Flaw::StartNotCommitted);
    let poll_interval = if has(Flaw::SilentDuringCalls) { "SESSION_TIMEOUT_MS" } else { "MAX_POLL_INTERVAL_MS" };
    let mut config = connection_config();
    config
        .set("group.id", group)
        .set("enable.auto.commit", has(Flaw::AutoCommit).to_string())
        .set("auto.offset.reset", if resets_to_latest { "latest" } else { "earliest" })
        .set("max.poll.interval.ms", settings::required::<String>(poll_interval))
        .set("queued.max.messages.kbytes", "8192")
        .set("topic.metadata.refresh.interval.ms", "1000")
        .set("metadata.max.age.ms", "900000")
        .set("fetch.queue.backoff.ms", "10");
    match settings::optional::<String>("GROUP_PROTOCOL").as_deref() {
        Some("consumer") => config.set("group.protocol", "consumer"),
        classic => config
            .set(
                "partition.assignment.strategy",
                if classic == Some("cooperative") { "cooperative-sticky" } else { "range" },
            )
            .set("session.timeout.ms", settings::required::<String>("SESSION_TIMEOUT_MS"))
            .set("heartbeat.interval.ms", "500"),
    };
    config
}

pub(super) fn on_error(error: &KafkaError, reason: &str) {
    eprintln!("{error}: {reason}");
    if matches!(
        error.rdkafka_error_code(),
        Some(RDKafkaErrorCode::BrokerTransportFailure | RDKafkaErrorCode::AllBrokersDown)
    ) {
        note_disconnect();
    }
    // A login that was cut short has the same code as a rejected one. Only the text differs.
    let cut_short = ["failed: Local:", "Disconnected"].iter().any(|sign| reason.contains(sign));
    let is_fatal = match error.rdkafka_error_code() {
        _ if reason.contains("certificate revoked") => !has(Flaw::RetriesRevokedCertificate),
        Some(RDKafkaErrorCode::Authentication) if cut_short => has(Flaw::HaltsOnBrokenLogin),
        Some(RDKafkaErrorCode::Authentication) => !has(Flaw::RetriesRejectedLogin),
        _ if reason.contains("certificate verify failed") => !has(Flaw::RetriesUntrustedCertificate),
        _ if reason.contains("SSL_HANDSHAKE") => has(Flaw::HaltsOnBrokenHandshake),
        Some(RDKafkaErrorCode::AllBrokersDown) => has(Flaw::ExitsWhenBrokersDown),
        _ => false,
    };
    if is_fatal {
        halt(error);
    }
}

pub(in crate::consumer) async fn produce(topic: String, message: Message) -> KafkaResult<()> {
    send(&PRODUCER, &topic, message).await
}

pub(super) async fn send(producer: &FutureProducer<Member>, topic: &str, message: Message) -> KafkaResult<()> {
    let headers = message.headers.iter().map(|(key, value)| Header { key, value: value.as_ref() });
    let mut record = FutureRecord::to(topic).headers(headers.fold(OwnedHeaders::new(), OwnedHeaders::insert));
    (record.key, record.payload) = (message.key.as_ref(), message.body.as_ref());
    if has(Flaw::LetterKeepsPartition) {
        record.partition = message.origin.split('/').next().and_then(|index| index.parse().ok());
    }
    match producer.send(record, Timeout::Never).await {
        Err((error, _))
            if error.rdkafka_error_code() == Some(RDKafkaErrorCode::UnknownPartition)
                && has(Flaw::LetterKeepsPartition) =>
        {
            eprintln!("{error}")
        }
        sent => _ = sent.map_err(|(error, _)| error)?,
    }
    Ok(())
}
