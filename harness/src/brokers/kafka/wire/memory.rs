//! What the tap must remember across Kafka connections: fetch sessions, group membership and refused batches.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use uuid::Uuid;

use super::sequences::Gaps;
use crate::model::{GroupProtocol, Wire};

/// A client has one session per node and consumer, and abandons one with every error.
const SESSIONS_KEPT: usize = 64;

/// The fetch offset of each partition of the inputs.
pub(super) type Offsets = BTreeMap<i32, i64>;

/// The partitions of each topic, by its id.
pub(super) type Share = Vec<(Uuid, Vec<i32>)>;

/// One process's.
#[derive(Default)]
pub(crate) struct Memory {
    /// By node and session id, the least recently used first.
    sessions: VecDeque<((i32, i32), Offsets)>,
    /// As the last JoinGroup reply had it.
    pub(super) cooperative: bool,
    /// The classic protocol's generation, and what the process's members were given in it.
    synced: (i32, BTreeSet<i32>),
    /// The consumer protocol's member epoch and assignment.
    share: Option<(i32, Share)>,
    /// A client may hear of its assignment before it asks for the names of its topics.
    is_share_unreported: bool,
    pub(super) gaps: Gaps,
}

impl Memory {
    pub(super) fn take_session(&mut self, node: i32, session: i32) -> Option<Offsets> {
        let index = self.sessions.iter().position(|(key, _)| *key == (node, session))?;
        self.sessions.remove(index).map(|(_, offsets)| offsets)
    }

    pub(super) fn keep_session(&mut self, node: i32, session: i32, offsets: Offsets) {
        self.take_session(node, session);
        if self.sessions.len() == SESSIONS_KEPT {
            self.sessions.pop_front();
        }
        self.sessions.push_back(((node, session), offsets));
    }

    /// A process may have several members, such as one for each topic. It returns the share of them all.
    pub(super) fn sync(&mut self, generation: i32, partitions: impl Iterator<Item = i32>) -> Vec<i32> {
        if self.synced.0 != generation {
            self.synced = (generation, BTreeSet::new());
        }
        self.synced.1.extend(partitions);
        self.synced.1.iter().copied().collect()
    }

    pub(super) fn unassign(&mut self) -> Wire {
        self.share = None;
        Wire::Unassigned
    }

    /// A heartbeat reply of the consumer protocol leaves out an assignment that has not changed.
    pub(super) fn assign(&mut self, epoch: i32, share: Option<Share>) {
        self.is_share_unreported |= share.is_some() || self.share.as_ref().is_none_or(|(known, _)| *known != epoch);
        let share = share.or(self.share.take().map(|(_, kept)| kept));
        self.share = Some((epoch, share.unwrap_or_default()));
    }

    /// The event for that assignment, once, as soon as `number` can tell its partitions.
    pub(super) fn report_share(&mut self, number: impl Fn(&Share) -> Option<Vec<i32>>) -> Option<Wire> {
        let (epoch, share) = self.share.as_ref().filter(|_| self.is_share_unreported)?;
        let partitions = number(share)?;
        self.is_share_unreported = false;
        Some(Wire::Assigned { generation: *epoch, partitions, protocol: GroupProtocol::Consumer })
    }
}
