//! Exponential back-off with a ceiling and jitter.

use std::time::Duration;

use crate::Error;
use crate::error::require;

/// Growth stops here even without a ceiling, so that no timer overflows.
const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);

/// The gaps between attempts.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Backoff {
    /// The gap after the first failure. Default 1 s.
    pub initial: Duration,
    /// What each gap is multiplied by, at least 1. Default 2.
    pub factor: f64,
    /// The ceiling, applied before jitter so that gaps at the ceiling are still spread. Default 30 s.
    pub max: Option<Duration>,
    /// The spread as a fraction from 0 to 1. Default 0.2, which is ±20%.
    pub jitter: f64,
}

impl Default for Backoff {
    fn default() -> Self {
        Self { initial: Duration::from_secs(1), factor: 2.0, max: Some(Duration::from_secs(30)), jitter: 0.2 }
    }
}

impl Backoff {
    /// For the library's own requests: soon enough to notice healing, slow enough not to flood a broker.
    pub(crate) const RECOVERY: Self =
        Self { initial: Duration::from_millis(100), factor: 2.0, max: Some(Duration::from_secs(1)), jitter: 0.2 };

    /// The gap after failure number `failures`. `roll`, from 0 to 1, picks the place within the jitter.
    pub fn gap(&self, failures: u32, roll: f64) -> Duration {
        let growth = self.factor.powf(f64::from(failures.saturating_sub(1))).min(f64::MAX);
        let ceiling = self.max.unwrap_or(LONGEST).min(LONGEST);
        let nominal = (self.initial.as_secs_f64() * growth).min(ceiling.as_secs_f64());
        Duration::try_from_secs_f64(nominal * (1.0 + self.jitter * (2.0 * roll - 1.0))).unwrap_or_default()
    }

    pub(crate) async fn wait(self, failures: u32) {
        tokio::time::sleep(self.gap(failures, fastrand::f64())).await;
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        require(self.factor >= 1.0, "backoff.factor", "it must be at least 1")?;
        require((0.0..=1.0).contains(&self.jitter), "backoff.jitter", "it must be between 0 and 1")
    }
}
