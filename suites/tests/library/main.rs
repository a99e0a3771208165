//! The reference consumer as a library, against real brokers that are set up as no scenario sets them up.

mod kafka;
mod nats;
mod probe;
