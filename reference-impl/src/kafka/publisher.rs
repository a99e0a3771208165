//! Confirmed writes to Kafka, keyed as Java clients key them.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rdkafka::error::KafkaError;
use rdkafka::message::OwnedHeaders;
use rdkafka::producer::{FutureProducer, FutureRecord};
use rdkafka::{ClientConfig, ClientContext};
use tracing::warn;

use super::connection::{create, millis};
use super::supervisor::Supervisor;
use super::{Connection, PollError, PollErrorKind};
use crate::{Error, Header};

/// Publishes records so that a key lands on the partition a Java client would choose.
#[derive(Clone)]
pub struct Publisher {
    producer: FutureProducer<Observer>,
    rejection: Arc<OnceLock<String>>,
    io_timeout: Duration,
}

/// Where a record was stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Published {
    /// The partition.
    pub partition: i32,
    /// The offset in that partition.
    pub offset: i64,
}

impl Publisher {
    /// An idempotent producer: its own retries neither repeat nor reorder records.
    pub fn new(connection: &Connection) -> Result<Self, Error> {
        connection.validate()?;
        Self::open(connection, &client_config(connection, &[("enable.idempotence", "true")]), None)
    }

    /// Not idempotent, because such a producer can fail for good, and dead letters are at least once anyway.
    pub(super) fn for_dead_letters(
        connection: &Connection,
        packing: &[(&str, &str)],
        supervisor: Arc<Supervisor>,
    ) -> Result<Self, Error> {
        // A partition waits for each letter, and going back to the bootstrap servers costs up to a second for each reset.
        let role = [("linger.ms", "0"), ("metadata.recovery.strategy", "none"), ("reconnect.backoff.max.ms", "300")];
        let mut config = client_config(connection, &role);
        // No property may lose a dead letter. Alone in its batch, one that is too large takes no other with it.
        for (name, value) in [("acks", "all"), ("batch.num.messages", "1")].iter().chain(packing) {
            config.set(*name, *value);
        }
        Self::open(connection, &config, Some(supervisor))
    }

    fn open(
        connection: &Connection,
        config: &ClientConfig,
        supervisor: Option<Arc<Supervisor>>,
    ) -> Result<Self, Error> {
        let rejection = Arc::default();
        let producer = create(config, Observer { rejection: Arc::clone(&rejection), supervisor })?;
        Ok(Self { producer, rejection, io_timeout: connection.io_timeout })
    }

    /// Writes one record and waits, for up to three I/O timeouts, until all in-sync replicas have it.
    /// After [`Error::LoginRejected`], drop the publisher: it tries to log in for as long as it lives.
    pub async fn publish(
        &self,
        topic: &str,
        key: Option<&[u8]>,
        payload: Option<&[u8]>,
        headers: &[Header],
    ) -> Result<Published, Error> {
        self.send(topic, key, payload, native_headers(headers)).await.map_err(|error| match self.rejection.get() {
            Some(reason) => Error::LoginRejected(reason.clone()),
            None => Error::Unconfirmed { destination: topic.into(), reason: error.to_string() },
        })
    }

    pub(super) async fn send(
        &self,
        topic: &str,
        key: Option<&[u8]>,
        payload: Option<&[u8]>,
        headers: OwnedHeaders,
    ) -> Result<Published, KafkaError> {
        let record = FutureRecord { topic, partition: None, payload, key, timestamp: None, headers: Some(headers) };
        let stored = self.producer.send(record, self.io_timeout).await.map_err(|(error, _)| error)?;
        Ok(Published { partition: stored.partition, offset: stored.offset })
    }
}

fn client_config(connection: &Connection, role: &[(&str, &str)]) -> ClientConfig {
    let shared = [
        // librdkafka's default hashes with CRC32, which sends a key elsewhere than Java does.
        ("partitioner", "murmur2_random"),
        ("acks", "all"),
        ("request.timeout.ms", &millis(connection.io_timeout)),
        ("message.timeout.ms", &millis(connection.io_timeout * 3)),
    ];
    connection.client_config(&[&shared, role].concat())
}

pub(super) fn native_headers(headers: &[Header]) -> OwnedHeaders {
    headers.iter().fold(OwnedHeaders::new_with_capacity(headers.len()), |all, header| {
        all.insert(rdkafka::message::Header { key: &header.name, value: header.value.as_deref() })
    })
}

/// Watches for a rejected login, which a write itself shows only as a timeout.
struct Observer {
    rejection: Arc<OnceLock<String>>,
    supervisor: Option<Arc<Supervisor>>,
}

impl ClientContext for Observer {
    fn error(&self, error: KafkaError, reason: &str) {
        let error = PollError::classify(&error, reason);
        warn!(%error, "producer error");
        if error.kind == PollErrorKind::LoginRejected {
            self.rejection.get_or_init(|| error.reason.clone());
            if let Some(supervisor) = &self.supervisor {
                supervisor.report(error);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rdkafka::mocking::MockCluster;

    use super::*;

    /// The partition is chosen in the client, so librdkafka's in-process cluster is enough to observe it.
    #[tokio::test]
    async fn keys_land_where_java_puts_them() {
        const PARTITIONS: i32 = 97;
        let cluster = MockCluster::new(1).unwrap();
        cluster.create_topic("orders", PARTITIONS, 1).unwrap();
        let publisher = Publisher::new(&Connection::new(cluster.bootstrap_servers())).unwrap();
        // What org.apache.kafka.common.utils.Utils.murmur2 returns.
        for (key, hash) in [
            ("21", -973_932_308),
            ("abc", 479_470_107),
            ("foobar", -790_332_482),
            ("a-little-bit-long-string", -985_981_536),
            ("a-little-bit-longer-string", -1_486_304_829),
        ] {
            let published = publisher.publish("orders", Some(key.as_bytes()), None, &[]).await.unwrap();
            assert_eq!(published.partition, (hash & i32::MAX) % PARTITIONS, "{key}");
        }
    }
}
