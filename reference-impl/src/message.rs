//! A message, in the same shape for both brokers.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;

/// One message as the broker stored it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Message {
    /// The published bytes. `None` is a Kafka null value, which differs from an empty one.
    pub payload: Option<Bytes>,
    /// The Kafka key, or the NATS subject.
    pub key: Option<Bytes>,
    /// Every header whose name is UTF-8. A name may occur more than once.
    pub headers: Vec<Header>,
    /// Where the broker keeps it.
    pub origin: Origin,
    /// Kept for the dead letter, if `headers` cannot hold them all.
    pub(crate) raw_headers: Option<Arc<RawHeaders>>,
}

/// A message's headers as the broker sent them.
#[derive(Debug)]
pub(crate) enum RawHeaders {
    Kafka(rdkafka::message::OwnedHeaders),
    Nats(Vec<u8>),
}

impl Message {
    /// A message without key or headers, for example to test a handler with.
    pub fn new(origin: Origin, payload: Option<Bytes>) -> Self {
        Self { payload, key: None, headers: Vec::new(), origin, raw_headers: None }
    }

    /// The last value of the header `name`, compared without regard to ASCII case.
    pub fn header(&self, name: &str) -> Option<&[u8]> {
        self.headers.iter().rfind(|header| header.name.eq_ignore_ascii_case(name))?.value.as_deref()
    }

    /// Roughly the memory it takes. The fixed part keeps a backlog of empty messages bounded too.
    pub(crate) fn weight(&self) -> usize {
        let length = |bytes: &Option<Bytes>| bytes.as_ref().map_or(0, Bytes::len);
        let headers = self.headers.iter().map(|header| size_of::<Header>() + header.name.len() + length(&header.value));
        size_of::<Self>() + length(&self.payload) + length(&self.key) + headers.sum::<usize>()
    }
}

/// A message header.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Header {
    /// The name, as published.
    pub name: String,
    /// The value. Kafka allows a null one.
    pub value: Option<Bytes>,
}

impl Header {
    /// A header with a value.
    pub fn new(name: impl Into<String>, value: impl Into<Bytes>) -> Self {
        Self { name: name.into(), value: Some(value.into()) }
    }
}

/// A message's place in the broker. It is the same on every delivery, so it can serve as an idempotency key.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Origin {
    /// Displayed as `topic/partition/offset`.
    Kafka {
        /// The topic.
        topic: Arc<str>,
        /// The partition.
        partition: i32,
        /// The offset in that partition.
        offset: i64,
    },
    /// Displayed as `stream/sequence`.
    Nats {
        /// The stream.
        stream: Arc<str>,
        /// The sequence number in that stream.
        sequence: u64,
    },
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kafka { topic, partition, offset } => write!(formatter, "{topic}/{partition}/{offset}"),
            Self::Nats { stream, sequence } => write!(formatter, "{stream}/{sequence}"),
        }
    }
}
