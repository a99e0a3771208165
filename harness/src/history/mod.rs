//! The append-only record of one scenario, on one monotonic clock.

mod content;
mod event;
mod file;
mod recorder;
mod setup;
mod wire;

pub(crate) use content::*;
pub(crate) use event::*;
pub(crate) use file::{FILE_NAME, HistoryError, read};
pub(crate) use recorder::Recorder;
pub(crate) use setup::*;
pub(crate) use wire::*;
