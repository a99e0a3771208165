//! Writes dead letters, in a form that the topic will take.

use std::sync::{Arc, Mutex};

use rdkafka::error::RDKafkaErrorCode::{
    InvalidRecord, InvalidTopic, MessageBatchTooLarge, MessageSizeTooLarge, MessageTimedOut, UnsupportedCompressionType,
};
use rdkafka::message::{Header, OwnedHeaders};
use tokio::runtime::Handle;

use super::publisher::native_headers;
use super::supervisor::Supervisor;
use super::{Connection, Publisher};
use crate::dead_letter::{self, Refusal};
use crate::message::RawHeaders;
use crate::sync::lock;
use crate::{Error, Message};

/// A topic's limit is on compressed bytes, so a record may fit only as tightly packed as its producer sent it.
/// The client's own limit is on plain bytes: it stops only those for which a broker would drop the connection.
const PACKINGS: [[(&str, &str); 3]; 3] = [
    [("compression.codec", "none"), ("compression.level", "-1"), ("message.max.bytes", "100000000")],
    [("compression.codec", "gzip"), ("compression.level", "9"), ("message.max.bytes", "1000000000")],
    [("compression.codec", "zstd"), ("compression.level", "12"), ("message.max.bytes", "1000000000")],
];

pub(super) struct DeadLetters {
    connection: Connection,
    supervisor: Arc<Supervisor>,
    /// One for each packing, opened when it is needed.
    writers: [Mutex<Option<Arc<Writer>>>; PACKINGS.len()],
}

/// A publisher that is closed off the runtime's threads, since that blocks.
struct Writer {
    publisher: Option<Publisher>,
    runtime: Handle,
}

#[derive(Clone, Copy)]
struct Form<'a> {
    notes: &'a [(&'static str, String)],
    packing: usize,
    key: Option<&'a [u8]>,
}

impl DeadLetters {
    pub(super) fn new(connection: Connection, supervisor: Arc<Supervisor>) -> Self {
        Self { connection, supervisor, writers: Default::default() }
    }

    pub(super) async fn store(&self, topic: &str, message: &Message, attempts: u32, error: &str) -> Result<(), Error> {
        let (notes, origin) = (dead_letter::notes(message, attempts, error), message.origin.to_string());
        let mut forms = Vec::new();
        for notes in [&notes[..], &notes[..1], &[]] {
            for packing in 0..PACKINGS.len() {
                forms.push(Form { notes, packing, key: message.key.as_deref() });
                // A compacted topic takes no record without a key.
                forms.extend(message.key.is_none().then_some(Form { notes, packing, key: Some(origin.as_bytes()) }));
            }
        }
        dead_letter::store(message, topic, forms, |form| self.write(topic, message, form)).await
    }

    fn writer(&self, packing: usize) -> Result<Arc<Writer>, Error> {
        let mut open = lock(&self.writers[packing]);
        if let Some(writer) = &*open {
            return Ok(Arc::clone(writer));
        }
        let publisher =
            Publisher::for_dead_letters(&self.connection, &PACKINGS[packing], Arc::clone(&self.supervisor))?;
        Ok(Arc::clone(open.insert(Arc::new(Writer { publisher: Some(publisher), runtime: Handle::current() }))))
    }

    async fn write(&self, topic: &str, message: &Message, form: Form<'_>) -> Result<(), Refusal> {
        let writer = self.writer(form.packing).map_err(|error| Refusal::ForGood(error.to_string()))?;
        let publisher = writer.publisher.as_ref().expect("it is taken only by the drop");
        let own = match message.raw_headers.as_deref() {
            Some(RawHeaders::Kafka(headers)) => OwnedHeaders::clone(headers),
            _ => native_headers(&message.headers),
        };
        let headers = form.notes.iter().fold(own, |all, (key, value)| all.insert(Header { key, value: Some(value) }));
        let Err(error) = publisher.send(topic, form.key, message.payload.as_deref(), headers).await else {
            return Ok(());
        };
        if error.rdkafka_error_code() == Some(MessageTimedOut) {
            // Its brokers may have moved, and only a new one asks the bootstrap servers.
            lock(&self.writers[form.packing]).take_if(|open| Arc::ptr_eq(open, &writer));
        }
        let too_large = |limit| {
            let size = message.payload.as_ref().map_or(0, |payload| payload.len());
            Refusal::ForGood(format!("a payload of {size} bytes passes the topic's `{limit}`, even when compressed"))
        };
        Err(match error.rdkafka_error_code() {
            Some(MessageSizeTooLarge) => too_large("max.message.bytes"),
            Some(MessageBatchTooLarge) => too_large("segment.bytes"),
            Some(InvalidRecord | InvalidTopic | UnsupportedCompressionType) => Refusal::ForGood(error.to_string()),
            _ => Refusal::ForNow(error.to_string()),
        })
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        let publisher = self.publisher.take();
        self.runtime.spawn_blocking(move || drop(publisher));
    }
}
