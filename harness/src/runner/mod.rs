//! Plays one scenario against real brokers and a real subject, and records what happens.

mod cast;
mod conditions;
mod conductor;
mod controls;
mod cutoff;
mod datastore;
mod effects;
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
mod process;
mod publisher;
mod secrets;
mod silence;
mod stage;
mod stall;
mod steps;
pub(crate) mod survey;
mod venue;

pub(crate) use conductor::{Runner, skip_reason};
pub(crate) use cutoff::Cutoff;
pub(crate) use halt::Halt;
pub(crate) use lifecycle::{send_signal, start_together};
pub(crate) use patience::Patience;
pub(crate) use secrets::AUTHORITY_FILE;
pub(crate) use stage::Stage;
pub(crate) use survey::Sighting;
pub(crate) use venue::Venue;
