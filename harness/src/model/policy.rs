//! The retry policy that a subject is given.

use std::{collections::BTreeSet, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::Error};

use super::broker::{Broker, Semantics};

const LONGEST_ROUND: u32 = 10;
pub(crate) const HOUR_MS: u64 = 3_600_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mode {
    #[serde(alias = "Strict", alias = "STRICT")]
    Strict,
    #[serde(alias = "Loose", alias = "LOOSE")]
    Loose,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display, strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum GroupProtocol {
    Eager,
    Cooperative,
    Consumer,
}

/// A way in which a subject's fixed policy differs from a scenario's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Departure {
    Mode,
    /// What follows a failed call.
    Retries,
    /// Timers, concurrency and order.
    Pace,
    /// Batches, retry topics and several sources.
    Shape,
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
        broker.semantics() == Semantics::Log && self.mode == Some(Mode::Loose)
    }

    pub(crate) fn has_destination(&self) -> bool {
        self.dead_letter == Some(true)
    }

    pub(crate) fn is_ordered(&self, broker: Broker) -> bool {
        broker.semantics() == Semantics::Log || self.ordered == Some(true)
    }

    fn configured_attempts(&self) -> u32 {
        self.attempts.map_or(3, |attempts| attempts as u32)
    }

    /// Calls in a row on a log, deliveries under a lease.
    pub(crate) fn attempts(&self, broker: Broker) -> u32 {
        match broker.semantics() {
            Semantics::Log => self.configured_attempts().min(LONGEST_ROUND),
            Semantics::Lease => self.configured_attempts(),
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

    /// How it differs from the policy that a scenario was written for.
    pub(crate) fn departures(&self, scripted: &Self, broker: Broker) -> BTreeSet<Departure> {
        let (own, written) = (self.variables(broker), scripted.variables(broker));
        let changed =
            own.iter().chain(&written).filter(|variable| !own.contains(variable) || !written.contains(variable));
        let departures = changed.filter_map(|(name, _)| match *name {
            // A scenario that needs a protocol is skipped without it, and any will do for the others.
            "ACKID_GROUP_PROTOCOL" => None,
            "ACKID_MODE" => Some(Departure::Mode),
            "ACKID_ATTEMPTS" | "ACKID_JITTER" => Some(Departure::Retries),
            name => Some(if name.starts_with("ACKID_BACKOFF") { Departure::Retries } else { Departure::Pace }),
        });
        departures.chain((self.has_destination() != scripted.has_destination()).then_some(Departure::Retries)).collect()
    }

    /// The `ACKID_` variables that tell a subject this policy.
    pub(crate) fn variables(&self, broker: Broker) -> Vec<(&'static str, String)> {
        let milliseconds = |time: Duration| Some(time.as_millis().to_string());
        let on = |only: Semantics, value: Option<String>| value.filter(|_| broker.semantics() == only);
        let mode = if self.is_loose(broker) { "loose" } else { "strict" };
        [
            ("ACKID_MODE", Some(mode.to_owned())),
            ("ACKID_ATTEMPTS", Some(self.configured_attempts().to_string())),
            ("ACKID_BACKOFF_MS", self.backoff_ms.filter(|_| self.backs_off()).map(|value| value.to_string())),
            ("ACKID_BACKOFF_FACTOR", self.backoff_factor.map(|value| value.to_string())),
            ("ACKID_BACKOFF_MAX_MS", self.backoff_max_ms.map(|value| value.to_string())),
            ("ACKID_JITTER", self.jitter.map(|value| value.to_string())),
            ("ACKID_ACK_WAIT_MS", on(Semantics::Lease, milliseconds(self.ack_wait()))),
            ("ACKID_ORDERED", on(Semantics::Lease, self.is_ordered(broker).then(|| "true".to_owned()))),
            ("ACKID_SESSION_TIMEOUT_MS", on(Semantics::Log, milliseconds(self.session_timeout()))),
            ("ACKID_MAX_POLL_INTERVAL_MS", on(Semantics::Log, milliseconds(self.max_poll_interval()))),
            ("ACKID_GROUP_PROTOCOL", on(Semantics::Log, self.group_protocol.map(|value| value.to_string()))),
            ("ACKID_IO_TIMEOUT_MS", milliseconds(self.io_timeout())),
            ("ACKID_CONCURRENCY", Some(self.concurrency().to_string())),
        ]
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
        .collect()
    }
}
