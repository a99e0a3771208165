//! The kinds of service that the consumer can be, each with what its subject file says.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use crate::{CONSUME, catalogue::Flaw, samples, store::Store};

pub(crate) struct Description {
    pub(crate) service: Service,
    pub(crate) about: &'static str,
    /// The subject file's lines below its name and command.
    claims: &'static [&'static str],
    /// What it must pass without a flaw, besides the scenarios that catch its flaws.
    pub(crate) controls: &'static [&'static str],
}

macro_rules! services {
    ($($service:ident $about:literal $claims:tt $($control:literal)*)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) enum Service {
            $($service,)*
        }

        pub(crate) const SERVICES: &[Description] = &[
            $(Description { service: Service::$service, about: $about, claims: &$claims, controls: &[$($control),*] },)*
        ];
    };
}

const BOTH: &str = "brokers = ['kafka', 'nats']";
const KAFKA: &str = "brokers = ['kafka']";
const NATS: &str = "brokers = ['nats']";
/// Later messages of a key overtake one that waits in a retry topic: that is what such a topic is for.
const TIERS: &str = "names.retry = ['orders.retry-1', 'orders.retry-2']\nunsupported = ['order.per-key']";
const ENVELOPE: &str = "dead_letter.format = 'envelope'";
const SAMPLE: &str = "message.body_file = 'sample.bin'";
const UUID: &str = "message.id = 'uuid'\nmessage.sample_id = '0b9f6a52-3c1e-4d7a-8f20-5e6d7c8b9a01'";
const PAYMENTS: &str = r#"postgres = { schema = 'schema.sql', table = "Bill'ing.Pay\"ments; --", column = 'Order %I $$ id', once = true }"#;
const OUTPUT: &str = "output = {}";
const OUTPUT_ONCE: &str = "output.once = true";
const SCHEMA: &str = include_str!("schema.sql");

services! {
    Plain "reads one source from its start, and makes one call for each attempt"
        [BOTH]
    Sources "reads two topics or streams"
        [BOTH, "names.source = ['orders', 'refunds']"]
        "kafka/sources/dead-letters" "nats/sources/dead-letters" "nats/sources/all-are-read"
    Pattern "subscribes to the topics that match a pattern"
        [KAFKA, "names.source = ['shop.orders', 'shop.refunds']"]
        "kafka/sources/all-are-read"
    Subjects "reads a stream that captures several subjects"
        [NATS, "names.subjects = ['orders.created', 'orders.*.paid', 'refunds.>']"]
    RetryTopics "forwards a failed message through two retry topics, which its group reads too"
        [KAFKA, TIERS]
        "kafka/retry-topics/forward-delayed" "kafka/retry-topics/forward-dropped"
        "kafka/retry-topics/forward-reply-lost" "kafka/retry-topics/kill-before-commit"
        "kafka/retry-topics/kill-inside-tier"
    RetryGroups "does the same with a group for each retry topic"
        [KAFKA, TIERS]
        "kafka/retry-topics/used-up" "kafka/retry-topics/after-join"
    TextEnvelope "writes a line of text and then the message as its dead letter"
        [BOTH, ENVELOPE]
        "kafka/envelope/holds-the-message"
    StringEnvelope "wraps a dead letter in JSON, with the message as a string"
        [BOTH, ENVELOPE]
    JsonEnvelope "wraps a dead letter in JSON, with the message as parsed JSON"
        [BOTH, ENVELOPE]
    Base64Envelope "wraps a dead letter in JSON, with the message in base64"
        [BOTH, ENVELOPE]
        "kafka/envelope/holds-the-message"
    Batches "sends up to 10 messages in one request, and those of a failed one singly"
        [BOTH, "handler.batch = true"]
        "kafka/batches/used-up" "nats/batches/used-up" "kafka/batches/kill-mid-call" "nats/batches/kill-mid-call"
        "nats/batches/kill-after-failure"
    ProtobufUuid "takes Protobuf with a UUID as text, and sends no id header"
        [BOTH, SAMPLE, UUID]
    AvroUuid "takes Avro with a UUID as 16 bytes, and sends no id header"
        [BOTH, SAMPLE, UUID]
    AvroInteger "takes Avro with an integer id, and sends no id header"
        [BOTH, SAMPLE, "message.id = 'integer'\nmessage.sample_id = '73510942'"]
    Answers "retries on 500 and 429, and gives up on 422 and 404"
        [
            BOTH,
            "handler.retryable = [{ status = 500 }, { status = 429 }]",
            "handler.permanent = [{ status = 422 }, { status = 404 }]",
        ]
    Latest "starts at the end of its source, and stores that position before it reads"
        [BOTH]
        "nats/reconnect/before-first-commit"
    Push "creates a push consumer with a queue group"
        [NATS]
        "nats/crash/one-of-two-killed"
    PrecreatedPush "binds to a push consumer that exists"
        [NATS, "precreated_durable = true", "names = { deliver_subject = 'push.orders', queue_group = 'workers' }"]
    SaslPlain "logs in with SASL PLAIN"
        [KAFKA, "login.kafka = 'plain'"]
        "kafka/auth/plain-login"
    Scram512 "logs in with SCRAM-SHA-512"
        [KAFKA, "login.kafka = 'scram-sha-512'"]
        "kafka/auth/scram-sha-512-login"
    Token "logs in with a token"
        [NATS, "login.nats = 'token'"]
        "nats/auth/token-login"
    Credentials "logs in with a credentials file"
        [NATS, "login.nats = 'credentials'"]
        "nats/auth/credentials-login"
    Certificate "shows a client certificate"
        [BOTH, "login.certificate = true"]
        "kafka/auth/certificate-login" "nats/auth/certificate-login"
    Inbox "writes a row to PostgreSQL, and the message's id to an inbox table in the same transaction"
        [BOTH, PAYMENTS]
        "kafka/datastore/held"
    RowBatches "inserts up to 10 rows with one statement, into a table with a unique key"
        [BOTH, "postgres = { schema = 'schema.sql', table = 'unique_payments', column = 'order_id', once = true }"]
        "kafka/postgres/commit-reply-lost" "nats/postgres/race-after-rebalance"
    Outbox "is `Inbox` with an outbox table, which a relay publishes"
        [BOTH, PAYMENTS, OUTPUT]
    Output "publishes a record for each message, at least once"
        [BOTH, OUTPUT]
        "kafka/output/write-refused" "kafka/output/kill-before-settling"
    DeduplicatedOutput "does the same with a `Nats-Msg-Id`, and claims exactly once"
        [NATS, OUTPUT_ONCE]
        "nats/output/kill-before-settling"
    Transactions "commits each record and its offset in a transaction, and claims exactly once"
        [KAFKA, OUTPUT_ONCE]
        "kafka/output/reply-lost" "kafka/output/kill-while-writing"
    Store "adds each id to a set in Redis or Valkey"
        [BOTH]
        "nats/datastore/held"
}

impl Service {
    pub(crate) fn named(name: &str) -> Option<Self> {
        SERVICES.iter().map(|description| description.service).find(|service| format!("{service:?}") == name)
    }

    pub(crate) fn sample(self) -> Option<Vec<u8>> {
        match self {
            Self::ProtobufUuid => Some(samples::protobuf_with_uuid()),
            Self::AvroUuid => Some(samples::avro_with_uuid()),
            Self::AvroInteger => Some(samples::avro_with_integer()),
            _ => None,
        }
    }

    /// Writes the files of a subject that starts this program as this service, and returns the subject file's path.
    pub(crate) fn write_subject(self, flaw: Option<Flaw>, store: Option<&Store>, folder: &Path) -> io::Result<PathBuf> {
        let mut command = vec![env::current_exe()?.display().to_string(), CONSUME.into(), format!("{self:?}")];
        command.extend(flaw.map(|flaw| format!("{flaw:?}")));
        let (command, claims) = (serde_json::to_string(&command)?, SERVICES[self as usize].claims.join("\n"));
        if let Some(sample) = self.sample() {
            fs::write(folder.join("sample.bin"), sample)?;
        }
        if claims.contains("schema.sql") {
            let table = if flaw == Some(Flaw::UnloggedTables) { "CREATE UNLOGGED TABLE" } else { "CREATE TABLE" };
            fs::write(folder.join("schema.sql"), SCHEMA.replace("CREATE TABLE", table))?;
        }
        let store = store.map(Store::claims).unwrap_or_default();
        let path = folder.join("subject.toml");
        fs::write(&path, format!("name = '{self:?}'\ncommand = {command}\ntls = 'supported'\n{claims}\n{store}\n"))?;
        Ok(path)
    }
}
