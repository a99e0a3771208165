//! The append-only record of one scenario, on one monotonic clock.

mod file;
mod format_1;
mod line;
mod lives;
mod printed;
mod recorder;

#[cfg(test)]
pub(crate) use file::HistoryError;
pub(crate) use file::{HISTORY, read_history};
#[cfg(test)]
pub(crate) use line::encode;
pub(crate) use printed::{attach_logs, log_path, stamped};
pub(crate) use recorder::Recorder;
