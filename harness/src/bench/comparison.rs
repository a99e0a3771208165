//! Sets a case's goodput against a baseline's, and allows for how much the runs vary.

use std::fmt;

use serde::Serialize;

use super::case::{Case, median};

/// A fall of this many standard errors is seldom chance.
const STANDARD_ERRORS: f64 = 2.0;

/// One run's goodput.
#[derive(Clone, Copy)]
pub(crate) struct Sample {
    /// Runs of one seed met their faults at the same times.
    pub(crate) seed: Option<u64>,
    pub(crate) goodput: f64,
}

#[derive(Serialize)]
pub(crate) struct Comparison {
    #[serde(flatten)]
    case: Case,
    before: f64,
    now: f64,
    ratio: f64,
    /// `None` if one run on each side cannot tell.
    noise: Option<f64>,
    #[serde(skip)]
    allowed_percent: u8,
}

impl Comparison {
    pub(crate) fn of(case: &Case, before: &[Sample], now: &[Sample], allowed_percent: u8) -> Option<Self> {
        let goodputs = |samples: &[Sample]| samples.iter().map(|sample| sample.goodput).collect::<Vec<_>>();
        let (earlier, later) = (goodputs(before), goodputs(now));
        let (then, since) = (median(earlier.clone()).filter(|it| *it > 0.0)?, median(later.clone())?);
        let pair = |own: &Sample| {
            let partner = before.iter().find(|other| other.seed == own.seed && other.goodput > 0.0)?;
            Some(own.goodput / partner.goodput)
        };
        let (ratio, variance) = match now.iter().map(pair).collect::<Option<Vec<_>>>() {
            // What the times of the faults add to the spread cancels within a pair.
            Some(ratios) if ratios.len() > 1 => {
                (median(ratios.clone())?, variance(&[&ratios]).map(|it| it / ratios.len() as f64))
            }
            _ => {
                let share = 1.0 / earlier.len() as f64 + 1.0 / later.len() as f64;
                (since / then, variance(&[&earlier, &later]).map(|it| it * share / then.powi(2)))
            }
        };
        let noise = variance.map(|variance| variance.sqrt() * STANDARD_ERRORS);
        Some(Self { case: case.clone(), before: then, now: since, ratio, noise, allowed_percent })
    }

    pub(crate) fn is_regression(&self) -> bool {
        (1.0 - self.ratio - self.noise.unwrap_or_default()) * 100.0 > self.allowed_percent.into()
    }
}

/// Pooled over the groups.
fn variance(groups: &[&[f64]]) -> Option<f64> {
    let squares = |group: &&[f64]| {
        let mean = group.iter().sum::<f64>() / group.len() as f64;
        group.iter().map(|value| (value - mean).powi(2)).sum::<f64>()
    };
    let freedom: usize = groups.iter().map(|group| group.len() - 1).sum();
    (freedom > 0).then(|| groups.iter().map(squares).sum::<f64>() / freedom as f64)
}

impl fmt::Display for Comparison {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { case, before, now, ratio, noise, allowed_percent } = self;
        let (way, change) = (if *ratio < 1.0 { "fell" } else { "rose" }, (ratio - 1.0).abs() * 100.0);
        write!(formatter, "{case}: goodput {way} by {change:.1}%, from {before:.0} to {now:.0} a second; ")?;
        write!(formatter, "a fall of {allowed_percent}% is allowed")?;
        match noise {
            Some(noise) => write!(formatter, ", and {:.1}% more for the spread of the runs", noise * 100.0),
            None => write!(formatter, ", and nothing for the spread, which takes --repeat 2 or more to measure"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        bench::profile::{Load, Profile},
        model::Broker,
    };

    fn compare(before: &[f64], now: &[f64], is_seeded: bool) -> Comparison {
        let samples = |goodputs: &[f64], is_seeded: bool| -> Vec<_> {
            goodputs
                .iter()
                .zip(1..)
                .map(|(&goodput, seed)| Sample { seed: is_seeded.then_some(seed), goodput })
                .collect()
        };
        let case = Case { subject: "a".into(), broker: Broker::Kafka, profile: Profile::All, load: Load::Backlog };
        Comparison::of(&case, &samples(before, is_seeded), &samples(now, true), 10).unwrap()
    }

    #[test]
    fn the_same_fall_fails_steady_runs_and_passes_scattered_ones() {
        assert!(compare(&[99.0, 100.0, 101.0], &[84.0, 85.0, 86.0], false).is_regression());
        assert!(!compare(&[90.0, 100.0, 110.0], &[95.0, 85.0, 75.0], false).is_regression());
        assert!(compare(&[90.0, 100.0, 110.0], &[55.0, 50.0, 45.0], false).is_regression());
    }

    #[test]
    fn a_spread_that_both_sides_owe_to_their_seeds_hides_no_fall() {
        let (before, now) = ([50.0, 100.0, 150.0], [40.0, 80.0, 120.0]);
        assert_eq!([true, false].map(|is_seeded| compare(&before, &now, is_seeded).is_regression()), [true, false]);
    }

    #[test]
    fn single_runs_say_that_their_spread_is_unknown() {
        let single = compare(&[100.0], &[89.0], true);
        assert!(single.is_regression() && single.to_string().contains("takes --repeat 2"));
        assert!(compare(&[100.0], &[80.0, 90.0, 100.0], true).noise.is_some());
    }
}
