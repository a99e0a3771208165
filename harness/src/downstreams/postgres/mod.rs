//! PostgreSQL as what a subject writes to.

mod server;

pub(crate) use server::{Database, Servers};
