//! The `publish` step: the messages of a scenario.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{odd::Odd, script::Script};
use crate::model::{Codec, Transaction};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Publish {
    #[serde(rename = "publish")]
    pub(crate) name: String,
    pub(crate) count: Option<u32>,
    /// The handler's answers in order, each `REPLY [after TIME] [* COUNT]`. The last one repeats.
    #[schemars(with = "Vec<String>")]
    pub(crate) calls: Script,
    /// Until the message named here has had an ok call, a call that would be ok is rejected as permanent.
    pub(crate) after: Option<String>,
    pub(crate) key: Option<String>,
    /// Cycle through this many keys.
    pub(crate) keys: Option<u32>,
    /// Which of the subject's sources, from 1.
    pub(crate) source: Option<std::num::NonZeroU8>,
    pub(crate) partition: Option<i32>,
    /// Cycle through the partitions, keeping each key on one.
    pub(crate) spread: bool,
    /// Use a partition that this instance owns at the time.
    pub(crate) owner: Option<String>,
    /// Send each message two times in a row, id and all, as a producer that retries does.
    pub(crate) twice: bool,
    pub(crate) body: Body,
    /// Pad the body to this many bytes.
    pub(crate) size: usize,
    pub(crate) context: Context,
    pub(crate) headers: BTreeMap<String, String>,
    /// Give the messages these unusual forms, in turn.
    pub(crate) odd: Option<Odd>,
    /// Another seed draws other bytes for the same forms.
    pub(crate) seed: u32,
    pub(crate) codec: Option<Codec>,
    pub(crate) transaction: Option<Transaction>,
}

impl Publish {
    /// The index of its topic or NATS subject.
    pub(crate) fn feed(&self) -> usize {
        self.source.map_or(0, |source| usize::from(source.get()) - 1)
    }

    pub(crate) fn messages(&self) -> u32 {
        self.count.unwrap_or(1)
    }

    pub(crate) fn bytes(&self) -> u64 {
        u64::from(self.copies()).saturating_mul(self.size as u64)
    }

    /// How many places it takes in the source.
    pub(crate) fn copies(&self) -> u32 {
        self.messages().saturating_mul(1 + u32::from(self.twice))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Body {
    #[default]
    Json,
    /// Valid JSON that no encoder would write: odd spacing, escapes, unsorted keys.
    OddJson,
    /// Not UTF-8.
    Binary,
    /// JSON cut off in the middle.
    Truncated,
    Empty,
    /// Kafka's tombstone; on NATS the same as empty.
    Null,
    /// The same JSON for every message, so that only a header has the id.
    Same,
}

impl Body {
    pub(crate) fn is_undecodable(self) -> bool {
        !matches!(self, Self::Json | Self::OddJson | Self::Same)
    }

    pub(crate) fn lacks_id(self) -> bool {
        matches!(self, Self::Empty | Self::Null | Self::Same)
    }
}

/// Which of tenant, user and trace the message carries. The values differ from message to message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Context {
    #[default]
    Full,
    NoTenant,
    TenantOnly,
    None,
}
