//! The Kafka consumer, and a publisher that partitions as Java clients do.
//!
//! A consumer runs in cycles, each with one librdkafka client. A cycle has a polling thread, which never waits
//! for a handler, a committing thread, and one task for each assigned partition.

mod assignment;
mod batch;
mod committer;
mod config;
mod connection;
mod consumer;
mod cycle;
mod dead_letters;
mod keyed;
mod lease;
mod ownership;
mod partition;
mod poll_error;
mod publisher;
mod strategy;
mod supervisor;
mod window;
mod worker;

pub use config::{Config, GroupProtocol, Order};
pub use connection::{Connection, Mechanism};
pub use consumer::Consumer;
pub use poll_error::{PollError, PollErrorKind};
pub use publisher::{Published, Publisher};
pub use strategy::{Discard, PollErrorStrategy, Reconnect, Recover, Retry, Stop};
