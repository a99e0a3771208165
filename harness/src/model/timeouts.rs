//! The time that a subject is allowed.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::Error};

use super::policy::HOUR_MS;

/// For a client to notice a new topic or partition. The slowest of the common ones looks every 10 minutes.
pub(crate) const DISCOVERY: Duration = Duration::from_secs(11 * 60);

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
