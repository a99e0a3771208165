//! An HTTP service that answers as the scenario says.

mod batch;
mod endpoint;
mod handler;
mod tally;

pub(crate) use endpoint::{BULK_PATH, Endpoint};
pub(crate) use handler::Handler;
pub(crate) use tally::{Purpose, Tally};
