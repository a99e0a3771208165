//! The protocol of NATS and JetStream, as the tap follows it.

mod connection;
mod frame;
mod jetstream;
mod login;
mod subscriptions;
mod survey;

pub(crate) use connection::dialect;
pub(super) use frame::headers_in;
