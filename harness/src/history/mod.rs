//! The append-only record of one scenario, on one monotonic clock.

mod content;
mod event;
mod recorder;

pub(crate) use content::*;
pub(crate) use event::*;
pub(crate) use recorder::Recorder;
