//! What happens after a call: pure decisions, free of brokers.

mod backoff;
mod decision;
#[cfg(test)]
mod properties;

pub use backoff::Backoff;
pub use decision::{KafkaPolicy, KafkaStep, Mode, NatsPolicy, NatsStep};
