//! How many nodes each broker has.

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The size of the brokers that a run starts.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "u8", into = "u8")]
#[schemars(extend("enum" = [1, 3]))]
#[non_exhaustive]
pub enum Nodes {
    /// A single server
    #[default]
    #[value(name = "1")]
    One,
    /// A cluster, with everything replicated three times
    #[value(name = "3")]
    Three,
}

impl Nodes {
    pub(crate) fn is_cluster(self) -> bool {
        self != Self::One
    }

    pub(crate) fn count(self) -> usize {
        u8::from(self).into()
    }
}

impl From<Nodes> for u8 {
    fn from(nodes: Nodes) -> Self {
        if nodes.is_cluster() { 3 } else { 1 }
    }
}

impl TryFrom<u8> for Nodes {
    type Error = &'static str;

    fn try_from(count: u8) -> Result<Self, Self::Error> {
        [Self::One, Self::Three].into_iter().find(|&nodes| u8::from(nodes) == count).ok_or("write 1 or 3 nodes")
    }
}
