//! One period of owning one partition: what its worker, the polling thread and the committer share.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize};

use tokio_util::sync::CancellationToken;

use super::partition::Partition;

const NO_OFFSET: i64 = -1;

/// Every assignment gets a new one, so a late result from an earlier period can never be committed.
pub(super) struct Ownership {
    pub(super) partition: Partition,
    /// No new call may start.
    pub(super) stopping: CancellationToken,
    /// The partition is gone: results no longer count. Implies `stopping`.
    pub(super) released: CancellationToken,
    /// By key: what was resolved beyond an owed message, kept across the rewind.
    pub(super) resolved_ahead: Mutex<BTreeSet<i64>>,
    resolved: AtomicI64,
    committed: AtomicI64,
    owed: AtomicI64,
    buffered: AtomicUsize,
    working: AtomicBool,
}

impl Ownership {
    pub(super) fn new(partition: Partition) -> Self {
        let released = CancellationToken::new();
        Self {
            partition,
            stopping: released.child_token(),
            released,
            resolved_ahead: Mutex::default(),
            resolved: NO_OFFSET.into(),
            committed: NO_OFFSET.into(),
            owed: NO_OFFSET.into(),
            buffered: 0.into(),
            working: false.into(),
        }
    }

    /// Readies it for a worker with an empty queue.
    pub(super) fn start_work(&self) {
        self.owed.store(NO_OFFSET, SeqCst);
        self.buffered.store(0, SeqCst);
        self.working.store(true, SeqCst);
    }

    /// The worker is done. With `owed`, that offset must be fetched again.
    pub(super) fn end_work(&self, owed: Option<i64>) {
        self.working.store(false, SeqCst);
        self.owed.store(owed.unwrap_or(NO_OFFSET), SeqCst);
    }

    pub(super) fn is_working(&self) -> bool {
        self.working.load(SeqCst)
    }

    pub(super) fn owed(&self) -> Option<i64> {
        Some(self.owed.load(SeqCst)).filter(|offset| *offset != NO_OFFSET)
    }

    pub(super) fn buffer(&self, bytes: usize) {
        self.buffered.fetch_add(bytes, SeqCst);
    }

    pub(super) fn unbuffer(&self, bytes: usize) {
        self.buffered.fetch_sub(bytes, SeqCst);
    }

    pub(super) fn buffered(&self) -> usize {
        self.buffered.load(SeqCst)
    }

    /// This message and all before it are resolved, so gaps in the offsets need no care.
    pub(super) fn resolve(&self, offset: i64) {
        self.resolved.fetch_max(offset + 1, SeqCst);
    }

    /// The position to commit, if the broker has yet to confirm it.
    pub(super) fn uncommitted(&self) -> Option<i64> {
        Some(self.resolved.load(SeqCst)).filter(|position| *position > self.committed.load(SeqCst))
    }

    pub(super) fn confirm(&self, position: i64) {
        self.committed.fetch_max(position, SeqCst);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_position_is_offered_until_confirmed_and_never_falls() {
        let ownership = Ownership::new(Partition::new("orders", 0));
        assert_eq!(ownership.uncommitted(), None);
        ownership.resolve(0);
        assert_eq!(ownership.uncommitted(), Some(1));
        ownership.resolve(7);
        ownership.confirm(1);
        assert_eq!(ownership.uncommitted(), Some(8));
        ownership.confirm(8);
        ownership.resolve(3);
        assert_eq!(ownership.uncommitted(), None);
    }
}
