//! The topic or subject that events go to.

use ackid_reference::{Error, Header, kafka, nats};
use ackid_suites::reference::Broker;

/// A row of the outbox.
pub(crate) struct Event {
    /// The same on every copy, so that a reader can drop the second.
    pub(crate) id: String,
    pub(crate) key: String,
    pub(crate) payload: String,
}

pub(crate) enum Output {
    Kafka { publisher: kafka::Publisher, connection: Box<kafka::Connection>, topic: String },
    Nats { publisher: Box<nats::Publisher>, subject: String },
}

impl Output {
    pub(crate) async fn open(broker: &Broker, name: String) -> Result<Self, Error> {
        Ok(match broker {
            Broker::Kafka(config) => {
                let connection = Box::new(config.connection.clone());
                Self::Kafka { publisher: kafka::Publisher::new(&connection)?, connection, topic: name }
            }
            Broker::Nats(config) => Self::Nats { publisher: nats::Publisher::new(config).await?.into(), subject: name },
        })
    }

    /// Returns once the broker has stored the event.
    pub(crate) async fn publish(&self, Event { id, key, payload }: &Event) -> Result<(), Error> {
        match self {
            Self::Kafka { publisher, topic, .. } => {
                let headers = [Header::new("event-id", id.clone())];
                publisher.publish(topic, Some(key.as_bytes()), Some(payload.as_bytes()), &headers).await.map(drop)
            }
            Self::Nats { publisher, subject } => publisher.publish(subject, id, payload.clone().into()).await,
        }
    }

    /// Starts afresh after a failed write, since an idempotent Kafka producer can fail for good.
    pub(crate) fn recover(&mut self) -> Result<(), Error> {
        if let Self::Kafka { publisher, connection, .. } = self {
            let failed = std::mem::replace(publisher, kafka::Publisher::new(connection)?);
            // Closing a producer blocks.
            tokio::task::spawn_blocking(|| drop(failed));
        }
        Ok(())
    }
}
