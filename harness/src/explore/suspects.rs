//! Chooses which violation to shrink. One that hangs on a race makes a poor reproduction, so each is run again, and
//! the search goes on until one of them proves reliable.

/// How often a schedule is run again.
const RERUNS: u32 = 4;
/// How many of those must show the violation.
const RELIABLE: u32 = 3;
/// Each one's logs are kept, and so no new schedule is drawn once there are this many.
const ENOUGH: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Suspect(usize);

struct Record<T> {
    violation: T,
    started: u32,
    hits: u32,
    misses: u32,
}

pub(crate) struct Suspects<T>(Vec<Record<T>>);

impl<T> Suspects<T> {
    pub(crate) fn new() -> Self {
        Self(Vec::new())
    }

    pub(crate) fn add(&mut self, violation: T) {
        self.0.push(Record { violation, started: 0, hits: 0, misses: 0 });
    }

    pub(crate) fn wants_more(&self) -> bool {
        self.0.len() < ENOUGH
    }

    /// A run to start now.
    pub(crate) fn next(&mut self) -> Option<(Suspect, &T)> {
        let is_open = |record: &Record<T>| record.started < RERUNS && RERUNS - record.misses >= RELIABLE;
        let (index, record) = self.0.iter_mut().enumerate().find(|(_, record)| is_open(record))?;
        record.started += 1;
        Some((Suspect(index), &record.violation))
    }

    pub(crate) fn report(&mut self, Suspect(index): Suspect, reproduced: bool) {
        let record = &mut self.0[index];
        *(if reproduced { &mut record.hits } else { &mut record.misses }) += 1;
    }

    pub(crate) fn has_a_reliable_one(&self) -> bool {
        self.0.iter().any(|record| record.hits >= RELIABLE)
    }

    /// The earliest of those that showed again most often.
    pub(crate) fn best(&self) -> Option<&T> {
        self.0.iter().rev().max_by_key(|record| record.hits).map(|record| &record.violation)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each suspect is the results of its reruns. Gives the chosen one, whether it is reliable, and how many runs it took.
    fn choose(results: &[&'static str]) -> (&'static str, bool, usize) {
        let (mut suspects, mut runs) = (Suspects::new(), 0);
        for &results in results {
            suspects.add(results);
            let mut results = results.chars();
            while !suspects.has_a_reliable_one()
                && let Some((suspect, _)) = suspects.next()
            {
                suspects.report(suspect, results.next().unwrap() == 'x');
                runs += 1;
            }
        }
        (suspects.best().unwrap(), suspects.has_a_reliable_one(), runs)
    }

    #[test]
    fn a_reliable_violation_is_preferred_to_an_earlier_race() {
        assert_eq!(choose(&["x..", "x.xx"]), ("x.xx", true, 7));
    }

    #[test]
    fn a_violation_that_never_shows_again_still_counts() {
        assert_eq!(choose(&["..xx"]), ("..xx", false, 2));
    }

    #[test]
    fn among_races_the_earliest_of_the_most_frequent_is_chosen() {
        assert_eq!(choose(&["..", "xx..", "x.x.", ".x."]), ("xx..", false, 13));
    }

    #[test]
    fn the_violations_that_are_kept_are_bounded() {
        let mut suspects = Suspects::new();
        (0..19).for_each(|number| suspects.add(number));
        assert!(suspects.wants_more());
        suspects.add(19);
        assert!(!suspects.wants_more());
    }
}
