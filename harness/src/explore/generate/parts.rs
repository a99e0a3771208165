//! What troubles are made of.

use proptest::prelude::*;

use super::choice::weighted;
use crate::explore::schedule::{Table, table};

/// A round runs each part of all its troubles before the next part of any, which is how they overlap.
#[derive(Clone, Debug, Default)]
pub(super) struct Trouble {
    /// Before the round's work.
    pub(super) arm: Vec<Table>,
    pub(super) strike: Vec<Table>,
    /// While all troubles are in force.
    pub(super) linger: Vec<Table>,
    /// After healing.
    pub(super) mend: Vec<Table>,
    pub(super) blocks_the_way: bool,
}

pub(super) fn watch() -> BoxedStrategy<Table> {
    weighted([(3, "300ms"), (4, "2s"), (3, "7s")]).prop_map(|time| table!(watch = time)).boxed()
}

pub(super) fn fired() -> Table {
    table!(await = "fault", within = "3s")
}
