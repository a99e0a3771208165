//! Scenarios: what to publish, how the handler answers, what breaks and what is expected.

mod definition;
mod file;
mod fit;
mod injection;
mod message;
mod need;
mod odd;
mod script;
mod step;
#[cfg(test)]
mod tests;
mod turns;
mod validate;
mod variants;
mod words;

pub(crate) use definition::Scenario;
pub use file::scenario_schema;
pub(crate) use file::{ScenarioError, load};
pub(crate) use fit::{settings, waived_away};
pub(crate) use message::{Body, Context, Publish};
pub(crate) use need::Need;
pub(crate) use odd::Odd;
pub(crate) use script::Reply;
pub(crate) use step::{Await, Awaited, Healing, Start, Step, Window};
pub(crate) use turns::Turns;
pub(crate) use variants::introduce_variants;
