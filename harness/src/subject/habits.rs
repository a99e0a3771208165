//! What no key of a subject's file says, since watching it once shows it.

use crate::model::GroupProtocol;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Habits {
    /// A new group passes over what was published before it.
    pub(crate) starts_at_latest: bool,
    /// The broker pushes messages to it.
    pub(crate) is_pushed: bool,
    /// The broker serves one of its instances at a time, as a push consumer without a queue group has it.
    pub(crate) is_exclusive: bool,
    /// It writes the rows of several messages in one transaction.
    pub(crate) batches: bool,
    /// A second copy exits while the first runs, as one with a fixed port does.
    pub(crate) runs_alone: bool,
    /// The one that it speaks when it is asked for none.
    pub(crate) protocol: Option<GroupProtocol>,
    /// Those that it was asked for, and did not speak.
    pub(crate) refused: [Option<GroupProtocol>; 3],
}

impl Habits {
    pub(crate) fn refuses(&self, protocol: GroupProtocol) -> bool {
        self.refused.contains(&Some(protocol))
    }
}
