//! One pure function per clause, from facts to findings.

mod back_pressure;
mod breach;
mod commit;
mod connection;
mod context;
mod dead_letter;
mod delivery;
mod durability;
mod effect;
mod order;
mod redelivery;
mod retry;
mod shutdown;
mod table;

pub(crate) use breach::{Breach, seconds};
pub(crate) use retry::{Retry, retries};
pub(crate) use table::check;
