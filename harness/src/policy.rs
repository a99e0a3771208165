//! The retry policy that a subject is given, and the time it is allowed.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::Error};

use crate::{Broker, history::GroupProtocol};

const KAFKA_ATTEMPT_CAP: u32 = 10;
pub(crate) const HOUR_MS: u64 = 3_600_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mode {
    #[serde(alias = "Strict", alias = "STRICT")]
    Strict,
    #[serde(alias = "Loose", alias = "LOOSE")]
    Loose,
}

/// Settings as a scenario or subject file states them; what is left out has a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Policy {
    pub(crate) mode: Option<Mode>,
    #[serde(deserialize_with = "within::<_, 1, 1000>")]
    #[schemars(range(min = 1, max = 1000))]
    pub(crate) attempts: Option<u64>,
    #[serde(deserialize_with = "within::<_, 0, HOUR_MS>")]
    #[schemars(range(min = 0, max = HOUR_MS))]
    pub(crate) backoff_ms: Option<u64>,
    #[serde(deserialize_with = "real_within::<_, 1, 100>")]
    #[schemars(range(min = 1, max = 100))]
    pub(crate) backoff_factor: Option<f64>,
    #[serde(deserialize_with = "within::<_, 0, HOUR_MS>")]
    #[schemars(range(min = 0, max = HOUR_MS))]
    pub(crate) backoff_max_ms: Option<u64>,
    #[serde(deserialize_with = "real_within::<_, 0, 1>")]
    #[schemars(range(min = 0, max = 1))]
    pub(crate) jitter: Option<f64>,
    #[serde(deserialize_with = "within::<_, 100, HOUR_MS>")]
    #[schemars(range(min = 100, max = HOUR_MS))]
    pub(crate) ack_wait_ms: Option<u64>,
    pub(crate) ordered: Option<bool>,
    #[serde(deserialize_with = "within::<_, 1000, HOUR_MS>")]
    #[schemars(range(min = 1000, max = HOUR_MS))]
    pub(crate) session_timeout_ms: Option<u64>,
    #[serde(deserialize_with = "within::<_, 1000, HOUR_MS>")]
    #[schemars(range(min = 1000, max = HOUR_MS))]
    pub(crate) max_poll_interval_ms: Option<u64>,
    #[serde(deserialize_with = "within::<_, 100, HOUR_MS>")]
    #[schemars(range(min = 100, max = HOUR_MS))]
    pub(crate) io_timeout_ms: Option<u64>,
    #[serde(deserialize_with = "within::<_, 1, 10_000>")]
    #[schemars(range(min = 1, max = 10_000))]
    pub(crate) concurrency: Option<u64>,
    pub(crate) group_protocol: Option<GroupProtocol>,
    /// Whether there is a dead-letter destination.
    pub(crate) dead_letter: Option<bool>,
}

fn within<'de, D: Deserializer<'de>, const LOW: u64, const HIGH: u64>(from: D) -> Result<Option<u64>, D::Error> {
    bounded(from, LOW, HIGH)
}

fn real_within<'de, D: Deserializer<'de>, const LOW: u32, const HIGH: u32>(from: D) -> Result<Option<f64>, D::Error> {
    bounded(from, LOW.into(), HIGH.into())
}

fn bounded<'de, D, T>(from: D, low: T, high: T) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + PartialOrd + Copy + std::fmt::Display,
{
    match Option::<T>::deserialize(from)? {
        Some(value) if !(low..=high).contains(&value) => {
            Err(D::Error::custom(format!("{value} is out of range: write a value from {low} to {high}")))
        }
        value => Ok(value),
    }
}

impl Policy {
    /// These settings, with `base` filling in those left out.
    pub(crate) fn over(&self, base: &Self) -> Self {
        Self {
            mode: self.mode.or(base.mode),
            attempts: self.attempts.or(base.attempts),
            backoff_ms: self.backoff_ms.or(base.backoff_ms),
            backoff_factor: self.backoff_factor.or(base.backoff_factor),
            backoff_max_ms: self.backoff_max_ms.or(base.backoff_max_ms),
            jitter: self.jitter.or(base.jitter),
            ack_wait_ms: self.ack_wait_ms.or(base.ack_wait_ms),
            ordered: self.ordered.or(base.ordered),
            session_timeout_ms: self.session_timeout_ms.or(base.session_timeout_ms),
            max_poll_interval_ms: self.max_poll_interval_ms.or(base.max_poll_interval_ms),
            io_timeout_ms: self.io_timeout_ms.or(base.io_timeout_ms),
            concurrency: self.concurrency.or(base.concurrency),
            group_protocol: self.group_protocol.or(base.group_protocol),
            dead_letter: self.dead_letter.or(base.dead_letter),
        }
    }

    pub(crate) fn is_loose(&self, broker: Broker) -> bool {
        broker == Broker::Kafka && self.mode == Some(Mode::Loose)
    }

    pub(crate) fn has_destination(&self) -> bool {
        self.dead_letter == Some(true)
    }

    pub(crate) fn is_ordered(&self, broker: Broker) -> bool {
        broker == Broker::Kafka || self.ordered == Some(true)
    }

    fn configured_attempts(&self) -> u32 {
        self.attempts.map_or(3, |attempts| attempts as u32)
    }

    /// Calls per round on Kafka, deliveries on NATS.
    pub(crate) fn attempts(&self, broker: Broker) -> u32 {
        match broker {
            Broker::Kafka => self.configured_attempts().min(KAFKA_ATTEMPT_CAP),
            Broker::Nats => self.configured_attempts(),
        }
    }

    pub(crate) fn backs_off(&self) -> bool {
        self.backoff_ms.is_some_and(|backoff| backoff > 0)
    }

    pub(crate) fn jitter(&self) -> f64 {
        self.jitter.unwrap_or(0.0)
    }

    /// The nominal wait after this many failures, a day at most.
    pub(crate) fn gap(&self, failures: u32) -> Duration {
        let growth = self.backoff_factor.unwrap_or(1.0).powi(failures.clamp(1, 64) as i32 - 1);
        let ceiling = self.backoff_max_ms.unwrap_or(24 * HOUR_MS) as f64;
        Duration::from_secs_f64((self.backoff_ms.unwrap_or(0) as f64 * growth).min(ceiling) / 1000.0)
    }

    pub(crate) fn ack_wait(&self) -> Duration {
        Duration::from_millis(self.ack_wait_ms.unwrap_or(2000))
    }

    pub(crate) fn session_timeout(&self) -> Duration {
        Duration::from_millis(self.session_timeout_ms.unwrap_or(6000))
    }

    /// Never under the session timeout, which clients refuse.
    pub(crate) fn max_poll_interval(&self) -> Duration {
        Duration::from_millis(self.max_poll_interval_ms.unwrap_or(20_000)).max(self.session_timeout())
    }

    pub(crate) fn io_timeout(&self) -> Duration {
        Duration::from_millis(self.io_timeout_ms.unwrap_or(3000))
    }

    pub(crate) fn concurrency(&self) -> usize {
        self.concurrency.map_or(1, |calls| calls as usize)
    }

    /// The `ACKID_` variables that tell a subject this policy.
    pub(crate) fn variables(&self, broker: Broker) -> Vec<(&'static str, String)> {
        let milliseconds = |time: Duration| Some(time.as_millis().to_string());
        let on = |only: Broker, value: Option<String>| value.filter(|_| broker == only);
        let mode = if self.is_loose(broker) { "loose" } else { "strict" };
        [
            ("ACKID_MODE", Some(mode.to_owned())),
            ("ACKID_ATTEMPTS", Some(self.configured_attempts().to_string())),
            ("ACKID_BACKOFF_MS", self.backoff_ms.filter(|_| self.backs_off()).map(|value| value.to_string())),
            ("ACKID_BACKOFF_FACTOR", self.backoff_factor.map(|value| value.to_string())),
            ("ACKID_BACKOFF_MAX_MS", self.backoff_max_ms.map(|value| value.to_string())),
            ("ACKID_JITTER", self.jitter.map(|value| value.to_string())),
            ("ACKID_ACK_WAIT_MS", on(Broker::Nats, milliseconds(self.ack_wait()))),
            ("ACKID_ORDERED", on(Broker::Nats, self.is_ordered(broker).then(|| "true".to_owned()))),
            ("ACKID_SESSION_TIMEOUT_MS", on(Broker::Kafka, milliseconds(self.session_timeout()))),
            ("ACKID_MAX_POLL_INTERVAL_MS", on(Broker::Kafka, milliseconds(self.max_poll_interval()))),
            ("ACKID_GROUP_PROTOCOL", on(Broker::Kafka, self.group_protocol.map(|value| value.name().to_owned()))),
            ("ACKID_IO_TIMEOUT_MS", milliseconds(self.io_timeout())),
            ("ACKID_CONCURRENCY", Some(self.concurrency().to_string())),
        ]
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
        .collect()
    }
}

/// How long a subject has. Its file may raise each of these, to an hour at most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Timeouts {
    #[serde(serialize_with = "humantime_serde::serialize", deserialize_with = "at_least::<_, 1>")]
    #[schemars(with = "String")]
    pub(crate) startup: Duration,
    #[serde(serialize_with = "humantime_serde::serialize", deserialize_with = "at_least::<_, 30>")]
    #[schemars(with = "String")]
    pub(crate) recovery: Duration,
    #[serde(serialize_with = "humantime_serde::serialize", deserialize_with = "at_least::<_, 15>")]
    #[schemars(with = "String")]
    pub(crate) settle: Duration,
    #[serde(serialize_with = "humantime_serde::serialize", deserialize_with = "at_least::<_, 35>")]
    #[schemars(with = "String")]
    pub(crate) shutdown: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        let [startup, recovery, settle, shutdown] = [30, 30, 15, 35].map(Duration::from_secs);
        Self { startup, recovery, settle, shutdown }
    }
}

fn at_least<'de, D: Deserializer<'de>, const SECONDS: u64>(from: D) -> Result<Duration, D::Error> {
    let time: Duration = humantime_serde::deserialize(from)?;
    if (Duration::from_secs(SECONDS)..=Duration::from_millis(HOUR_MS)).contains(&time) {
        return Ok(time);
    }
    let time = humantime::format_duration(time);
    Err(D::Error::custom(format!("{time} is out of range: write a timeout from {SECONDS}s to 1h")))
}
