//! Everything between the user and one scenario's run: what to run, where to keep it, and how it ends.

pub(crate) mod bench;
pub(crate) mod commands;
mod error;
mod execute;
pub(crate) mod explain;
pub(crate) mod explore;
mod folder;
pub(crate) mod libtest;
mod ownership;
mod plan;
mod saved;
pub(crate) mod selection;
pub(crate) mod shared;
mod signals;
mod suite;

pub use error::SessionError;
pub use suite::BuiltIn;
