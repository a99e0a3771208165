//! Kafka's protocol, as the tap follows it.

pub(super) mod batch;
mod connection;
mod exchange;
mod frame;
mod layout;
mod legacy;
mod memory;
mod namespace;
mod reader;
mod refusal;
mod reply;
pub(in crate::brokers) mod request;
mod sequences;
mod topics;
mod writes;

pub(crate) use connection::dialect;
