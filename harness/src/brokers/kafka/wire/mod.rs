//! Kafka's protocol, as the tap follows it.

mod batch;
mod connection;
mod exchange;
mod frame;
mod legacy;
mod memory;
mod reader;
mod refusal;
mod reply;
pub(in crate::brokers) mod request;

pub(crate) use connection::DIALECT;
