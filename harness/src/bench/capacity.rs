//! Chooses the fixed rate from what a subject can handle, so that its latencies are not those of a queue.

use std::time::Duration;

use super::{options::Settings, results::Run};

/// More would measure the publisher, which shares the machine.
pub(super) const HIGHEST_CHOSEN: u32 = 2000;
/// At half its capacity, a subject makes up for a pause in as long again.
const HEADROOM: u32 = 2;
const PROBE: Duration = Duration::from_secs(3);

/// For a short run that offers all that could matter. It is no backlog, which some subjects pass over.
pub(super) fn probe(settings: Settings) -> Settings {
    let bytes_a_second = 32 << 20;
    let rate = (HIGHEST_CHOSEN * HEADROOM).min(bytes_a_second / settings.size);
    Settings { duration: PROBE, rate: Some(rate), ..settings }
}

/// Calls a second, leaving out the first third, in which a subject warms up.
pub(super) fn capacity(probe: &Run) -> f64 {
    let warm = &probe.goodput_over_time[probe.goodput_over_time.len() / 3..];
    warm.iter().sum::<f64>() / warm.len().max(1) as f64
}

/// With two digits, as the probe tells no more.
pub(super) fn rate_for(capacity: f64) -> u32 {
    let rate = (capacity / f64::from(HEADROOM)).clamp(1.0, HIGHEST_CHOSEN.into());
    let step = 10_f64.powf(rate.log10().floor() - 1.0).max(1.0);
    ((rate / step).round() * step) as u32
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_rate_is_half_the_capacity_within_its_limits() {
        assert_eq!([0.0, 96.0, 1234.0, 3990.0, 9000.0].map(super::rate_for), [1, 48, 620, 2000, 2000]);
    }
}
