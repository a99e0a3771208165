//! A partition's messages from the first unresolved one on: which may be called, and how far to commit. Pure.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use bytes::Bytes;

/// No batch is taken beyond this many messages. It bounds what a crash repeats, too.
const LARGEST: usize = 16_384;

/// Messages without a key count as one key.
type Key = Option<Bytes>;

pub(super) struct Window<T> {
    /// Whether each offset is resolved.
    offsets: BTreeMap<i64, bool>,
    /// The keys that have a message in work, each with those that wait behind it.
    keys: HashMap<Key, VecDeque<(i64, T)>>,
    /// Resolved before a rewind, and yet to be fetched again.
    ahead: BTreeSet<i64>,
    owed: Option<i64>,
}

impl<T> Window<T> {
    pub(super) fn new(resolved_ahead: BTreeSet<i64>) -> Self {
        Self { offsets: BTreeMap::new(), keys: HashMap::new(), ahead: resolved_ahead, owed: None }
    }

    pub(super) fn has_room(&self) -> bool {
        self.owed.is_none() && self.offsets.len() < LARGEST
    }

    /// Takes the next message of the log, and gives it back if it may be called now.
    pub(super) fn admit(&mut self, offset: i64, key: Key, message: T) -> Option<(i64, T)> {
        let is_resolved = self.ahead.remove(&offset);
        self.offsets.insert(offset, is_resolved);
        match self.keys.entry(key) {
            _ if is_resolved => None,
            Entry::Occupied(mut line) => {
                line.get_mut().push_back((offset, message));
                None
            }
            Entry::Vacant(line) => {
                line.insert(VecDeque::new());
                Some((offset, message))
            }
        }
    }

    /// Gives the next message of that key, unless the rewind will fetch it again.
    pub(super) fn resolve(&mut self, offset: i64, key: &Key) -> Option<(i64, T)> {
        self.offsets.insert(offset, true);
        let next = self.keys.get_mut(key)?.pop_front();
        if next.is_none() {
            self.keys.remove(key);
        }
        next.filter(|(offset, _)| self.owed.is_none_or(|owed| *offset < owed))
    }

    pub(super) fn owe(&mut self, offset: i64) {
        self.owed = Some(self.owed.map_or(offset, |owed| owed.min(offset)));
    }

    pub(super) fn owed(&self) -> Option<i64> {
        self.owed
    }

    /// Drops the resolved messages at the front, and gives the offset of the last of them.
    pub(super) fn advance(&mut self) -> Option<i64> {
        std::iter::from_fn(|| {
            self.offsets.first_entry().filter(|first| *first.get()).map(|first| first.remove_entry().0)
        })
        .last()
    }

    /// What needs no second call when it is fetched again.
    pub(super) fn into_resolved_ahead(mut self) -> BTreeSet<i64> {
        self.ahead.extend(self.offsets.into_iter().filter(|(_, resolved)| *resolved).map(|(offset, _)| offset));
        self.ahead
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        /// Each message has a key and a number of rounds in which it is used up. Offsets have gaps.
        #[test]
        fn each_is_resolved_once_in_key_order_and_no_commit_passes_an_unresolved_one(
            mut log in prop::collection::vec((0..4u8, prop::sample::select(&[0, 0, 0, 0, 1, 2][..])), 1..40),
            seed: u64,
        ) {
            let mut random = fastrand::Rng::with_seed(seed);
            let keys: Vec<Key> = log.iter().map(|&(key, _)| (key > 0).then(|| vec![key].into())).collect();
            let (mut resolved, mut committed) = (vec![false; log.len()], 0);
            let (mut window, mut next, mut running) = (Window::new(BTreeSet::new()), 0, Vec::new());
            while committed < log.len() {
                let started = if window.has_room() && next < log.len() && (running.is_empty() || random.bool()) {
                    next += 1;
                    window.admit((next as i64 - 1) * 2, keys[next - 1].clone(), next - 1)
                } else if running.is_empty() {
                    next = window.owed().expect("nothing else can hold it up") as usize / 2;
                    prop_assert_eq!(next, committed);
                    window = Window::new(window.into_resolved_ahead());
                    None
                } else {
                    let (offset, index): (i64, usize) = running.swap_remove(random.usize(..running.len()));
                    log[index].1 -= 1;
                    resolved[index] = log[index].1 < 0;
                    if resolved[index] { window.resolve(offset, &keys[index]) } else { window.owe(offset); None }
                };
                if let Some((_, index)) = started {
                    prop_assert!(!resolved[index] && (0..index).all(|earlier| resolved[earlier] || keys[earlier] != keys[index]));
                }
                running.extend(started);
                committed = window.advance().map_or(committed, |offset| offset as usize / 2 + 1);
                prop_assert!(resolved[..committed].iter().all(|resolved| *resolved));
            }
        }
    }
}
