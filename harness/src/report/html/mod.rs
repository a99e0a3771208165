//! Self-contained pages.

mod drawing;
mod frame;
mod run;
mod timeline;

pub(crate) use frame::{page, verdict_cell};
