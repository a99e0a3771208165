//! `ackid run`, the same under `cargo test`, and the commands that list scenarios and read saved runs.

mod command;
mod execute;
pub(crate) mod libtest;
mod list;
mod review;

pub use command::{RunOptions, run};
#[cfg(feature = "workbench")]
pub(crate) use execute::entry_of;
pub use libtest::certify;
pub use list::list;
pub use review::{check, compare};
