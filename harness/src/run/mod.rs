//! `ackid run`, the same under `cargo test`, and the commands that list scenarios and read saved runs.

mod check;
mod command;
mod compare;
mod execute;
mod known_list;
pub(crate) mod libtest;
mod list;
mod merge;

pub use check::{CheckOptions, check};
pub use command::{RunOptions, run};
pub use compare::compare;
#[cfg(feature = "workbench")]
pub(crate) use execute::entry_of;
pub use libtest::certify;
pub use list::list;
pub use merge::merge;
