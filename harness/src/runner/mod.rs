//! Plays one scenario against real brokers and a real subject, and records what happens.

mod cast;
mod conditions;
mod conductor;
mod controls;
mod cutoff;
mod ending;
mod environment;
mod family;
mod faults;
mod halt;
mod journal;
mod lifecycle;
mod monitor;
mod output;
mod patience;
pub(crate) mod payload;
mod process;
mod publisher;
mod silence;
mod stage;
mod stall;
mod steps;
mod venue;

pub(crate) use conductor::{Runner, skip_reason};
pub(crate) use cutoff::Cutoff;
pub(crate) use halt::Halt;
pub(crate) use lifecycle::{send_signal, start_together};
pub(crate) use patience::Patience;
pub(crate) use stage::Stage;
pub(crate) use venue::{AUTHORITY_FILE, Venue};
