//! Reads the `ACKID_*` variables. Only Ackid starts this consumer, so a bad one is a panic.

use std::{env, fmt::Debug, str::FromStr, time::Duration};

use super::{Flaw, has};

pub(super) fn optional<T: FromStr<Err: Debug>>(name: &str) -> Option<T> {
    env::var(format!("ACKID_{name}")).ok().map(|value| value.parse().expect(name))
}

pub(super) fn required<T: FromStr<Err: Debug>>(name: &str) -> T {
    optional(name).expect(name)
}

/// The items of a comma-separated variable, and none if it is unset.
pub(super) fn list(name: &str) -> Vec<String> {
    optional::<String>(name).iter().flat_map(|items| items.split(',')).map(str::to_owned).collect()
}

pub(super) fn is_kafka() -> bool {
    required::<String>("BROKER") == "kafka"
}

/// The files of the client certificate and of its key.
pub(super) fn certificate() -> Option<(String, String)> {
    optional("TLS_CERT").zip(optional("TLS_KEY"))
}

pub(super) fn login() -> Option<(String, String)> {
    optional("USERNAME").zip(optional("PASSWORD"))
}

pub(super) fn io_timeout() -> Duration {
    Duration::from_millis(if has(Flaw::IgnoresIoTimeout) { 300_000 } else { required("IO_TIMEOUT_MS") })
}

/// The wait after this many failures, if a back-off is set.
pub(super) fn backoff(failures: u32) -> Option<Duration> {
    let factor: f64 = optional("BACKOFF_FACTOR").filter(|_| !has(Flaw::FlatBackoff)).unwrap_or(1.0);
    let ceiling = optional("BACKOFF_MAX_MS").filter(|_| !has(Flaw::NoBackoffCeiling)).unwrap_or(f64::MAX);
    let jitter = optional("JITTER").filter(|_| !has(Flaw::NoJitter)).unwrap_or(0.0);
    let nominal = (optional::<f64>("BACKOFF_MS")? * factor.powf(f64::from(failures - 1))).min(ceiling);
    Some(Duration::from_secs_f64(nominal * (1.0 + jitter * (2.0 * fastrand::f64() - 1.0)) / 1000.0))
}
