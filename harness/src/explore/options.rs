//! The options of `ackid explore`.

use std::{path::PathBuf, time::Duration};

use clap::{Parser, value_parser};

use crate::model::{Broker, Nodes};

const LONGEST: Duration = Duration::from_secs(7 * 24 * 3600);

/// Search random schedules of faults for a violation, and shrink it
#[derive(Debug, Parser)]
pub struct ExploreOptions {
    /// The file that describes your consumer [default: the reference consumer]
    #[arg(long, value_name = "FILE")]
    pub(crate) subject: Option<PathBuf>,
    /// Only this broker
    #[arg(long, value_name = "kafka|nats")]
    pub(crate) broker: Option<Broker>,
    /// The size of the brokers. A cluster adds faults of single nodes
    #[arg(long, value_name = "1|3", default_value = "1", hide_possible_values = true)]
    pub(crate) nodes: Nodes,
    /// The same seed gives the same schedules to choose from [default: a random one]
    #[arg(long, value_name = "N")]
    pub(crate) seed: Option<u64>,
    /// How long new schedules are started
    #[arg(long = "for", value_name = "TIME", default_value = "5m", value_parser = time)]
    pub(crate) search_for: Duration,
    /// Wear one process on each broker for all that time, and report growth in its memory, threads and open files
    #[arg(long)]
    pub(crate) soak: bool,
    /// Start no more than this many schedules
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub(crate) schedules: Option<u64>,
    /// How long a violation is shrunk, at most
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = time)]
    pub(crate) shrink_for: Duration,
    /// Schedules to run at once [default: 16 per core, 64 at most]
    #[arg(long, short, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub(crate) jobs: Option<u16>,
    /// The folder for shrunk.toml, explore.json and the logs [default: a new one in ./ackid-runs]
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
}

fn time(text: &str) -> Result<Duration, &'static str> {
    let in_range = |time: &Duration| (Duration::from_secs(1)..=LONGEST).contains(time);
    humantime::parse_duration(text)
        .ok()
        .filter(in_range)
        .ok_or("write a time from 1s to 7days, with its unit, as in 5m")
}
