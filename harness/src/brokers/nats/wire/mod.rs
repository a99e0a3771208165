//! The protocol of NATS and JetStream, as the tap follows it.

mod connection;
mod frame;
mod jetstream;
mod subscriptions;

pub(crate) use connection::DIALECT;
