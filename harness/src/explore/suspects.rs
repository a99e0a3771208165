//! Violations that have shown once, and what further runs of their schedules say about them.

use std::collections::VecDeque;

/// How often a violation is given the chance to show again.
pub(super) const CHANCES: usize = 4;
/// One that shows less often is hard to shrink and to debug, so the search looks for a better one.
const STEADY: usize = 3;
/// A plain bug shows in most schedules, and their further runs must not swamp the machine.
const AT_ONCE: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Weight {
    Steady,
    /// In this many of its further runs.
    Seldom(usize),
    Unrepeated,
}

struct Record<T> {
    schedule: u64,
    suspect: T,
    is_started: bool,
    ended: usize,
    hits: usize,
}

pub(super) struct Suspects<T> {
    open: VecDeque<Record<T>>,
    most_repeated: Option<Record<T>>,
}

impl<T> Default for Suspects<T> {
    fn default() -> Self {
        Self { open: VecDeque::new(), most_repeated: None }
    }
}

impl<T> Suspects<T> {
    pub(super) fn add(&mut self, schedule: u64, suspect: T) {
        self.open.push_back(Record { schedule, suspect, is_started: false, ended: 0, hits: 0 });
    }

    /// One whose further runs are to be started now.
    pub(super) fn next_to_try(&mut self) -> Option<&T> {
        let record = self.open.iter_mut().take(AT_ONCE).find(|record| !record.is_started)?;
        record.is_started = true;
        Some(&record.suspect)
    }

    /// Counts a further run, and gives the weight if that run decided it.
    pub(super) fn weigh(&mut self, schedule: u64, has_shown: bool) -> Option<Weight> {
        let index = self.open.iter().position(|record| record.schedule == schedule)?;
        let record = &mut self.open[index];
        record.ended += 1;
        record.hits += usize::from(has_shown);
        let weight = match record.hits {
            STEADY.. => Weight::Steady,
            _ if record.ended < CHANCES => return None,
            0 => Weight::Unrepeated,
            hits => Weight::Seldom(hits),
        };
        let record = self.open.remove(index)?;
        if record.hits > self.most_hits() {
            self.most_repeated = Some(record);
        }
        Some(weight)
    }

    pub(super) fn has_steady(&self) -> bool {
        self.most_hits() >= STEADY
    }

    pub(super) fn into_most_repeated(self) -> Option<T> {
        self.most_repeated.map(|record| record.suspect)
    }

    fn most_hits(&self) -> usize {
        self.most_repeated.as_ref().map_or(0, |record| record.hits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(hits: &[usize]) -> (Vec<Weight>, bool, Option<usize>) {
        let (mut suspects, mut weights) = (Suspects::default(), Vec::new());
        for (schedule, &hits) in hits.iter().enumerate() {
            suspects.add(schedule as u64, schedule);
            weights.extend((0..CHANCES).filter_map(|run| suspects.weigh(schedule as u64, run < hits)));
        }
        (weights, suspects.has_steady(), suspects.into_most_repeated())
    }

    #[test]
    fn only_a_violation_that_shows_in_most_runs_ends_the_search() {
        assert_eq!(after(&[0]), (vec![Weight::Unrepeated], false, None));
        assert_eq!(after(&[2, 4]), (vec![Weight::Seldom(2), Weight::Steady], true, Some(1)));
    }

    #[test]
    fn failing_that_the_most_repeated_is_the_finding() {
        assert_eq!(after(&[1, 2, 1]), ([1, 2, 1].map(Weight::Seldom).to_vec(), false, Some(1)));
    }

    #[test]
    fn a_few_are_tried_at_once() {
        let mut suspects = Suspects::default();
        (0..5).for_each(|schedule| suspects.add(schedule, schedule));
        assert_eq!(std::iter::from_fn(|| suspects.next_to_try().copied()).collect::<Vec<_>>(), [0, 1, 2]);
        (0..CHANCES).for_each(|_| _ = suspects.weigh(1, false));
        assert_eq!(suspects.next_to_try(), Some(&3));
    }
}
