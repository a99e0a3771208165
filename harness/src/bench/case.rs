//! One row of a benchmark's table.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::profile::{Load, Profile};
use crate::model::Broker;

/// What the repetitions of a run share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Case {
    pub(crate) subject: String,
    pub(crate) broker: Broker,
    pub(crate) profile: Profile,
    pub(crate) load: Load,
}

impl fmt::Display for Case {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}/{} of {}", self.broker, self.profile, self.load, self.subject)
    }
}

pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    Some(values.get(values.len() / 2)?.midpoint(values[(values.len() - 1) / 2]))
}
