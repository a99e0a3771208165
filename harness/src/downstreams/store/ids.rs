//! Gives each scenario ids of its own. All share one store, which may also hold those of earlier runs.

use std::{
    ops::Range,
    sync::atomic::{AtomicU64, Ordering},
};

use crate::{messages::Catalogue, model::FIRST_LONG_ID, subject::Deployment};

const TRIES: usize = 100;

/// It starts at random, so that two runs at once are unlikely to meet.
pub(crate) struct Ids(AtomicU64);

impl Default for Ids {
    fn default() -> Self {
        Self(AtomicU64::new(fastrand::u32(..).into()))
    }
}

impl Ids {
    /// This many ids in a row, none of which is in the listing.
    pub(super) fn take(&self, count: u32, service: &Deployment, listing: &[u8]) -> Option<Range<u32>> {
        let starts = u64::from(service.message.most_ids().checked_sub(count)?).max(1);
        let draw = || FIRST_LONG_ID + (self.0.fetch_add(count.into(), Ordering::Relaxed) % starts) as u32;
        std::iter::repeat_with(draw).take(TRIES).map(|first| first..first + count).find(|ids| {
            let catalogue = Catalogue::new(service);
            catalogue.add_range(ids.clone());
            catalogue.ids_in(listing).is_empty()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::MessageId;

    #[test]
    fn ids_that_are_listed_or_taken_are_passed_over() {
        let (ids, service) = (Ids(AtomicU64::new(0)), Deployment::default());
        let listing = format!("1) {}\n", MessageId(FIRST_LONG_ID + 9).text());
        assert_eq!(ids.take(10, &service, listing.as_bytes()), Some(FIRST_LONG_ID + 10..FIRST_LONG_ID + 20));
        assert_eq!(ids.take(5, &service, b""), Some(FIRST_LONG_ID + 20..FIRST_LONG_ID + 25));
    }
}
