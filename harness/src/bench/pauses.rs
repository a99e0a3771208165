//! The pauses in a run's work, given its count of calls for each millisecond.

use std::time::Duration;

fn pauses(counts: &[u32]) -> impl Iterator<Item = usize> {
    counts.split(|count| *count > 0).map(<[u32]>::len)
}

/// Of the pauses that begin in the first `within` milliseconds. A subject may work off its buffer before it pauses.
pub(super) fn longest_pause(counts: &[u32], within: usize) -> f64 {
    let (mut longest, mut begins) = (0, 0);
    for pause in pauses(counts) {
        longest = longest.max(pause);
        begins += pause + 1;
        if begins >= within {
            break;
        }
    }
    longest as f64
}

/// The seconds in pauses that are longer than `usual`. There were no calls from the end of `counts` to `length`.
pub(super) fn standing_still(counts: &[u32], length: Duration, usual: Duration) -> f64 {
    let mut counts = counts.to_vec();
    counts.resize(length.as_millis() as usize, 0);
    pauses(&counts).filter(|&pause| pause as u128 > usual.as_millis()).sum::<usize>() as f64 / 1000.0
}
