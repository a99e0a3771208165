//! The kinds of broker, and the stack that books them for scenarios.

mod booking;
mod compose;
mod driver;
pub(crate) mod kafka;
mod login;
pub(crate) mod nats;
mod outage;
mod registry;
mod request;
mod share;
mod stack;
mod tenure;
#[cfg(test)]
mod tests;

pub(crate) use booking::Booking;
pub(crate) use login::{credentials_file, wrong_login};
pub(crate) use registry::driver_of;
pub(crate) use request::{BookingRequest, Names, Outgoing, PublishOptions};
pub(crate) use stack::{Attach, Stack, StackOptions};
