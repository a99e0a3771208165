//! A real PostgreSQL. Triggers on the subject's table tell the tap of each write, and wait to hear how it ends.

mod control;
mod server;
mod session;
mod sign;
mod table;
mod wire;

pub(super) use server::{Database, Servers};
pub(super) use table::Table;
