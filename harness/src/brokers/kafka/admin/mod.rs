//! Ackid's own requests to Kafka: topics, records, offsets and users.

mod client;
mod committed;
mod compaction;
mod listener;
pub(crate) mod publish;
mod records;
mod topic;
mod transactions;
mod user;

pub(crate) use client::{Client, Coordinator};
pub(crate) use listener::Listener;
pub(crate) use topic::Topic;
pub(crate) use user::{Operation, User, mechanism};
