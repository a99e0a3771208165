//! The options of `ackid bench`.

use std::{path::PathBuf, time::Duration};

use clap::{Args, Parser, value_parser};
use serde::{Deserialize, Serialize};

use super::profile::{Load, Profile};
use crate::model::{Broker, Nodes, Policy};

const LONGEST_HANDLER_TIME: Duration = Duration::from_secs(1);
const LONGEST_DURATION: Duration = Duration::from_secs(600);

/// Measure a consumer's throughput while things break
#[derive(Debug, Parser)]
pub struct BenchOptions {
    /// The file that describes your consumer. Several take turns [default: the reference consumer]
    #[arg(long = "subject", value_name = "FILE")]
    pub(crate) subjects: Vec<PathBuf>,
    /// Only this broker
    #[arg(long, value_name = "kafka|nats")]
    pub(crate) broker: Option<Broker>,
    /// Only these profiles
    #[arg(long = "profile", value_name = "NAME,...", value_delimiter = ',', ignore_case = true)]
    pub(crate) profiles: Vec<Profile>,
    /// Only this kind of load
    #[arg(long, ignore_case = true)]
    pub(crate) load: Option<Load>,
    #[command(flatten)]
    pub(crate) settings: Settings,
    /// Measure everything this many times, and show the medians and the spread [default: 1, or 3 with a baseline]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=100))]
    repeat: Option<u32>,
    /// Draws the times of the faults. Each repetition takes the next number
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u32,
    /// The folder for bench.json, bench.html and the logs [default: a new one in ./ackid-runs]
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
    /// An earlier bench.json. Fail if goodput has fallen
    #[arg(long, value_name = "FILE")]
    pub(crate) baseline: Option<PathBuf>,
    /// A subject file, measured in turn with the others. Fail if their goodput is below its own
    #[arg(long, value_name = "FILE", conflicts_with = "baseline")]
    pub(crate) baseline_subject: Option<PathBuf>,
    /// The fall against the baseline that is allowed, beyond the spread of the runs
    #[arg(long, value_name = "PERCENT", default_value_t = 10, value_parser = percent)]
    pub(crate) max_regression: u8,
}

/// What two benchmarks must share in order to be compared.
#[derive(Clone, Copy, Debug, PartialEq, Args, Serialize, Deserialize)]
pub(crate) struct Settings {
    /// How long each run is measured
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = duration)]
    #[serde(with = "humantime_serde")]
    pub(crate) duration: Duration,
    /// The size of a message
    #[arg(long, value_name = "BYTES", default_value_t = 256, value_parser = value_parser!(u32).range(72..=900_000))]
    pub(crate) size: u32,
    /// The size of the brokers. A cluster adds the profile `failover`
    #[arg(long, value_name = "1|3", default_value = "1", hide_possible_values = true)]
    #[serde(default)]
    pub(crate) nodes: Nodes,
    /// Of the Kafka topic
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = value_parser!(u8).range(1..=64))]
    pub(crate) partitions: u8,
    /// How many keys the messages cycle through
    #[arg(long, value_name = "N", default_value_t = 1024, value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub(crate) keys: u32,
    /// Copies of the consumer
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u8).range(1..=26))]
    pub(crate) instances: u8,
    /// Calls that each instance may have in flight
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = value_parser!(u16).range(1..=10_000))]
    pub(crate) concurrency: u16,
    /// How long a call takes: a time, or a range such as 0ms..5ms
    #[arg(long, value_name = "TIME", default_value = "0ms", value_parser = handler_time)]
    pub(crate) handler_time: HandlerTime,
    /// Messages a second, under the load `rate` [default: half of what the subject handles, up to 2000]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(Settings::HIGHEST_RATE)))]
    pub(crate) rate: Option<u32>,
    /// The size of the backlog [default: enough to last]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=100_000_000))]
    pub(crate) messages: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct HandlerTime {
    pub(crate) least_us: u32,
    pub(crate) most_us: u32,
}

impl BenchOptions {
    /// One for each repetition.
    pub(crate) fn seeds(&self) -> impl Iterator<Item = u64> {
        // A gate that knows no spread would fail by chance.
        let has_baseline = self.baseline.is_some() || self.baseline_subject.is_some();
        (u64::from(self.seed)..).take(self.repeat.unwrap_or(if has_baseline { 3 } else { 1 }) as usize)
    }
}

impl Settings {
    pub(crate) const HIGHEST_RATE: u32 = 200_000;

    /// Before the subject's own is laid over it.
    pub(crate) fn policy(&self) -> Policy {
        let (attempts, backoff_ms, concurrency) = (Some(10), Some(5), Some(self.concurrency.into()));
        Policy { attempts, backoff_ms, concurrency, dead_letter: Some(true), ..Policy::default() }
    }
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let in_range = |time: &Duration| (Duration::from_secs(1)..=LONGEST_DURATION).contains(time);
    humantime::parse_duration(text).ok().filter(in_range).ok_or("write a time from 1s to 10m, with its unit")
}

fn handler_time(text: &str) -> Result<HandlerTime, &'static str> {
    let (least, most) = text.split_once("..").unwrap_or((text, text));
    let micros = |text: &str| {
        let time = humantime::parse_duration(text.trim()).ok().filter(|time| *time <= LONGEST_HANDLER_TIME);
        time.map(|time| time.as_micros() as u32)
    };
    match (micros(least), micros(most)) {
        (Some(least_us), Some(most_us)) if least_us <= most_us => Ok(HandlerTime { least_us, most_us }),
        _ => Err("write a time up to 1s, such as 2ms, or a rising range, such as 0ms..5ms"),
    }
}

fn percent(text: &str) -> Result<u8, &'static str> {
    text.trim_end_matches('%').parse().ok().filter(|percent| *percent < 100).ok_or("write a whole number from 0 to 99")
}
