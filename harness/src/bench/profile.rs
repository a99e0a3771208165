//! The profiles: what breaks in a run, and how long it takes.

use std::{fmt, time::Duration};

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::model::LinkFault;

pub(super) const OUTAGE: Duration = Duration::from_secs(5);
/// A short run is made long enough to show this much after its outage.
pub(super) const AFTERMATH: Duration = Duration::from_secs(2);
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

impl Profile {
    pub(super) fn has(self, part: Self) -> bool {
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
