//! The proxy next to the subject: it records what crosses the wire and carries out connection and request faults.

mod certificates;
mod config;
mod door;
mod gate;
mod handle;
mod lane;
pub(crate) mod limits;
mod link;
mod memo;
mod order;
mod protocol;
mod relay;
mod request_faults;
mod socket;
mod switchboard;
mod tls;
mod traffic;

pub(crate) use certificates::Certificates;
pub(crate) use config::TapConfig;
#[cfg(test)]
pub(crate) use door::Door;
pub(crate) use gate::{Gate, Wait};
pub(crate) use handle::Tap;
pub(crate) use limits::{Malformed, Sender, within};
pub(crate) use link::Link;
#[cfg(test)]
pub(crate) use link::{Process, Scene};
pub(crate) use protocol::{Dialect, Frame, Protocol, Reply};
#[cfg(test)]
pub(crate) use socket::{Ending, Stream};
#[cfg(test)]
pub(crate) use traffic::Traffic;
