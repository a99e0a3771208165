//! The brokers' own tests.

mod admin;
mod wire;
