//! How a message is written to its source.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Codec {
    Gzip,
    Snappy,
    Lz4,
    Zstd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Transaction {
    Committed,
    Aborted,
}

/// A name and a value, which on Kafka may be null.
pub(crate) type Header = (String, Option<bytes::Bytes>);

/// Of a Kafka record, in milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Timestamp {
    #[default]
    Now,
    Ahead(i64),
    /// Since 1970, or -1 for none.
    At(i64),
}
