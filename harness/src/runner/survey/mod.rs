//! Watches a subject on a few messages, to see whether it fits its file and how it works.

mod effects;
mod misfit;
mod script;
mod sighting;

pub(crate) use misfit::{Misfit, as_route, check, is_turned_away, misses_its_durable};
pub(crate) use script::{Depth, folder};
pub(super) use script::{play, scenario};
pub(crate) use sighting::{FAILING, GOOD, REJECTED, Sighting};
