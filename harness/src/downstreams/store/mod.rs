//! Any store: a relay that looks for ids in what passes, and the user's command that lists what is there.

mod ids;
mod listed;
mod wire;

pub(super) use ids::Ids;
pub(super) use listed::Listed;
