//! The NATS JetStream consumer.
//!
//! One task pulls as many messages as there is room for, and each delivery gets a task of its own. Beside them
//! run the in-progress acks and the rescue of stranded messages.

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
mod link;
mod puller;
mod rescue;
mod salvage;
mod stored;
mod tls;

pub use config::Config;
pub use consumer::Consumer;
