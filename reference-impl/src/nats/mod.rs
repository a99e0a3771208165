//! The NATS JetStream consumer, and a publisher.
//!
//! Each stream is pulled for as many messages as it has room for, and each delivery gets a task of its own. Beside
//! them run the stream's in-progress acks and the rescue of its stranded messages. Streams share only the connection,
//! the slots for calls and the end.

mod acks;
mod api;
mod config;
mod consumer;
mod dead_letters;
mod delivery;
mod durable;
mod feedback;
mod holdings;
mod ledger;
mod line;
mod link;
mod login;
mod publisher;
mod puller;
mod rescue;
mod salvage;
mod stored;
mod tls;

pub use config::{Config, Source};
pub use consumer::Consumer;
pub use publisher::Publisher;
