//! `ackid init --from`: watches a service, and writes its subject file.

mod command;
mod draft;
mod names;
mod options;
mod policy;
mod sample;
mod shape;

pub use command::learn;
pub use options::LearnOptions;
