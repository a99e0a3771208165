//! A Kafka and NATS JetStream consumer with retries, dead letters and safe commits.
//!
//! Implement [`Handler`] once, then run it with [`kafka::Consumer`] or [`nats::Consumer`].
//! Delivery is at least once: after a crash or a rebalance a handler may see a message again.

#![warn(missing_docs)]

mod dead_letter;
mod error;
mod halt;
mod handler;
pub mod kafka;
mod login;
mod message;
pub mod nats;
pub mod policy;
mod sync;

pub use error::Error;
pub use handler::{Calls, Context, Failure, Handler};
pub use login::{ClientCertificate, Login};
pub use message::{Header, Message, Origin};
