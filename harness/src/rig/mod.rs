//! What every broker is run with: hosts, Toxiproxy, the tap, and the clean-up after them.

mod backend;
mod doctor;
mod error;
pub(crate) mod host;
mod notify;
mod port;
mod random;
pub(crate) mod reaper;
mod shared;
mod site;
pub(crate) mod tap;
mod tool;
pub(crate) mod toxiproxy;
mod version;

pub use backend::{Backend, UnknownBackend};
pub(crate) use doctor::diagnose;
pub(crate) use error::{Context, REQUEST, Result, StackError, patiently, root_cause, within};
pub(crate) use notify::Notify;
pub(crate) use port::Port;
pub(crate) use random::random_word;
pub(crate) use reaper::{Chore, Folder, Guard};
pub(crate) use shared::Shared;
pub(crate) use site::Site;
pub(crate) use tool::Tool;
