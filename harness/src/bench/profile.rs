//! The profiles: what breaks in a run, and when.

use std::{fmt, time::Duration};

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::model::LinkFault;

const RESET_PERIOD: Duration = Duration::from_secs(5);
const OUTAGE: Duration = Duration::from_secs(5);
/// A short run is made long enough to show this much after its outage.
const AFTERMATH: Duration = Duration::from_secs(2);
/// Either broker has a new leader well within this.
const ELECTION: Duration = Duration::from_secs(15);
const LATENCY_EACH_WAY: Duration = Duration::from_millis(10);
const KILOBYTES_PER_SECOND: u32 = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Profile {
    /// No fault
    Clean,
    /// A round trip of 20 ms
    Latency,
    /// 10 MB a second from the broker
    Bandwidth,
    /// All connections are reset every 5 s
    Resets,
    /// Connections are refused for 5 s
    Outage,
    /// 1% of the messages fail once, and 0.1% for good
    Errors,
    /// An instance is killed and started again
    Kill,
    /// All of these, for twice the duration
    All,
    /// The leading node of a cluster is killed
    Failover,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Load {
    /// Drain what was published beforehand, as fast as possible
    Backlog,
    /// Keep up with a fixed rate
    Rate,
}

/// Something that is done at a set time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Blow {
    Reset,
    BeginOutage,
    EndOutage,
    Kill,
    KillNode,
}

impl Profile {
    fn has(self, part: Self) -> bool {
        self == part || self == Self::All
    }

    pub(crate) fn has_errors(self) -> bool {
        self.has(Self::Errors)
    }

    /// In force from start to end.
    pub(crate) fn link_faults(self) -> impl Iterator<Item = LinkFault> {
        let latency = self.has(Self::Latency).then_some(LinkFault::Latency(LATENCY_EACH_WAY));
        latency.into_iter().chain(self.has(Self::Bandwidth).then_some(LinkFault::Bandwidth(KILOBYTES_PER_SECOND)))
    }

    pub(crate) fn length(self, duration: Duration) -> Duration {
        let through_outage = duration.max(duration / 5 + OUTAGE + AFTERMATH);
        match self {
            Self::All => through_outage + duration,
            Self::Outage => through_outage,
            Self::Failover => duration + ELECTION,
            _ => duration,
        }
    }

    /// In order of time. No reset falls in the outage, where it would meet no connection.
    pub(crate) fn schedule(self, duration: Duration) -> Vec<(Duration, Blow)> {
        let (length, lead) = (self.length(duration), duration / 5);
        let outage = self.has(Self::Outage).then_some(lead..=lead + OUTAGE);
        let mut blows = Vec::new();
        blows.extend(
            outage.iter().flat_map(|span| [(*span.start(), Blow::BeginOutage), (*span.end(), Blow::EndOutage)]),
        );
        blows.extend(self.has(Self::Kill).then_some((length - duration + lead, Blow::Kill)));
        blows.extend((self == Self::Failover).then_some((lead, Blow::KillNode)));
        if self.has(Self::Resets) {
            let times = (0..).map(|index| (duration / 4).min(RESET_PERIOD / 2) + RESET_PERIOD * index);
            let times = times.take_while(|at| *at < length).filter(|at| outage.iter().all(|span| !span.contains(at)));
            blows.extend(times.map(|at| (at, Blow::Reset)));
        }
        blows.sort_by_key(|(at, _)| *at);
        blows
    }
}

fn name(value: &impl ValueEnum, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
    value.to_possible_value().map_or(Ok(()), |value| formatter.pad(value.get_name()))
}

impl fmt::Display for Profile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        name(self, formatter)
    }
}

impl fmt::Display for Load {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        name(self, formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::{Blow::*, *};

    fn schedule(profile: Profile, seconds: u64) -> Vec<(u128, Blow)> {
        profile.schedule(Duration::from_secs(seconds)).into_iter().map(|(at, blow)| (at.as_millis(), blow)).collect()
    }

    #[test]
    fn all_has_every_blow_and_no_reset_inside_the_outage() {
        let expected =
            [(2000, BeginOutage), (7000, EndOutage), (7500, Reset), (12_000, Kill), (12_500, Reset), (17_500, Reset)];
        assert_eq!(schedule(Profile::All, 10), expected);
        assert_eq!(schedule(Profile::Clean, 10), []);
    }

    #[test]
    fn a_short_run_still_meets_its_faults() {
        assert_eq!(schedule(Profile::Resets, 1), [(250, Reset)]);
        assert_eq!(schedule(Profile::Outage, 1), [(200, BeginOutage), (5200, EndOutage)]);
        assert_eq!(Profile::Outage.length(Duration::from_secs(1)), Duration::from_millis(7200));
    }
}
