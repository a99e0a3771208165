//! When a profile's faults fall. The times are drawn from a seed, since a figure depends much on them.

use std::{ops::RangeInclusive, time::Duration};

use super::profile::{AFTERMATH, OUTAGE, Profile};

const RESET_PERIOD: Duration = Duration::from_secs(5);

/// Something that is done at a set time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Blow {
    Reset,
    BeginOutage,
    EndOutage,
    Kill,
    KillNode,
}

/// In order of time. No reset or kill falls in the outage, where it would meet no connection.
pub(crate) fn schedule(profile: Profile, duration: Duration, seed: u64) -> Vec<(Duration, Blow)> {
    let (length, lead, mut random) = (profile.length(duration), duration / 10, fastrand::Rng::with_seed(seed));
    let mut until = |latest: Duration| lead + latest.saturating_sub(lead).mul_f64(random.f64());
    let begin = profile.has(Profile::Outage).then(|| until(length - OUTAGE - AFTERMATH));
    let outage = begin.map(|begin| begin..=begin + OUTAGE);
    let is_clear = |at: &Duration| !outage.as_ref().is_some_and(|span| span.contains(at));
    let ends = |span: &RangeInclusive<_>| [(*span.start(), Blow::BeginOutage), (*span.end(), Blow::EndOutage)];
    let mut blows: Vec<_> = outage.iter().flat_map(ends).collect();
    if profile.has(Profile::Kill) {
        // What is left of the run shows the recovery.
        let times = std::iter::repeat_with(|| until(length - lead * 7));
        blows.extend(times.filter(is_clear).take(1).map(|at| (at, Blow::Kill)));
    }
    if profile == Profile::Failover {
        blows.push((until(lead * 3), Blow::KillNode));
    }
    if profile.has(Profile::Resets) {
        let first = until(duration / 2).mul_f64(RESET_PERIOD.div_duration_f64(duration / 2).min(1.0));
        let times = (0..).map(|index| first + RESET_PERIOD * index).take_while(|at| *at < length);
        blows.extend(times.filter(is_clear).map(|at| (at, Blow::Reset)));
    }
    blows.sort_by_key(|(at, _)| *at);
    blows
}

#[cfg(test)]
mod tests {
    use super::{Blow::*, *};

    const TEN: Duration = Duration::from_secs(10);

    #[test]
    fn a_seed_fixes_the_times_and_another_moves_them() {
        assert_eq!(schedule(Profile::All, TEN, 7), schedule(Profile::All, TEN, 7));
        assert_ne!(schedule(Profile::All, TEN, 7), schedule(Profile::All, TEN, 8));
        assert_eq!(schedule(Profile::Clean, TEN, 7), []);
    }

    #[test]
    fn every_run_meets_its_faults_and_none_falls_inside_the_outage() {
        for (seconds, seed) in [1, 2, 10, 600].into_iter().flat_map(|it| (0..200).map(move |seed| (it, seed))) {
            let duration = Duration::from_secs(seconds);
            for (profile, wanted) in [
                (Profile::All, &[Reset, BeginOutage, EndOutage, Kill][..]),
                (Profile::Resets, &[Reset]),
                (Profile::Outage, &[BeginOutage, EndOutage]),
                (Profile::Kill, &[Kill]),
                (Profile::Failover, &[KillNode]),
            ] {
                let (times, blows): (Vec<_>, Vec<_>) = schedule(profile, duration, seed).into_iter().unzip();
                assert!(wanted.iter().all(|blow| blows.contains(blow)), "{profile} {seconds} {seed}");
                assert!(times.iter().all(|at| *at < profile.length(duration)));
                if let Some(begin) = blows.iter().position(|blow| *blow == BeginOutage) {
                    assert_eq!((blows[begin + 1], times[begin + 1] - times[begin]), (EndOutage, OUTAGE));
                }
            }
        }
    }
}
