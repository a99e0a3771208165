//! What a subject has the broker keep, and the choices that make it less safe there.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Kept {
    #[strum(to_string = "its dead letters")]
    DeadLetter,
    #[strum(to_string = "its writes to a retry topic")]
    Forward,
    #[strum(to_string = "its output records")]
    Output,
    #[strum(to_string = "its durable")]
    Durable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Weakness {
    #[strum(to_string = "with no confirmation")]
    Unconfirmed,
    #[strum(to_string = "on one node only")]
    OneNode,
    #[strum(to_string = "in memory only")]
    InMemory,
    #[strum(to_string = "for less than an hour without a client")]
    Expires,
}
