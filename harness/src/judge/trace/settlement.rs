//! A process's word to the broker that it is done.

use crate::model::{Position, ProcessId, Time};

#[derive(Clone, Copy)]
pub(crate) struct Settlement {
    pub(crate) sent: Time,
    pub(crate) process: ProcessId,
    pub(crate) connection: u64,
    pub(crate) position: Position,
    /// It also settles every earlier offset, as a commit does.
    pub(crate) cumulative: bool,
    pub(crate) confirmed: Option<Time>,
    pub(crate) refused: Option<Time>,
    pub(crate) tampered: bool,
}

impl Settlement {
    pub(crate) fn covers(&self, position: Position) -> bool {
        self.position == position
            || self.cumulative && self.position.partition == position.partition && self.position > position
    }
}
