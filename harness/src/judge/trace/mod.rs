//! What a history shows, before any of it is judged.

mod calls;
mod collector;
mod hindsight;
mod injected;
mod membership;
mod message;
mod process;
mod requests;
mod settlement;
mod sorted;
mod timers;
mod transactions;
mod upkeep;
mod work;
mod writes;

pub(crate) use collector::collect;
pub(crate) use injected::Injected;
pub(crate) use membership::Membership;
pub(crate) use message::Message;
pub(crate) use process::Process;
pub(crate) use settlement::Settlement;
pub(crate) use sorted::{Hold, Trace};
pub(crate) use work::{Attempt, Delivery, Effect, Forward, Letter};
