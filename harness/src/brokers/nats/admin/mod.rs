//! Ackid's own requests to JetStream: streams, messages and durables.

mod cluster;
mod share;
mod streams;

pub(crate) use streams::{NatsShare, probe};
