//! What a scenario expects of its messages.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema::CountText;

/// What must be true, at the end, of each message of one name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Expectation {
    #[schemars(with = "Option<CountText>")]
    pub(crate) calls: Option<Count>,
    /// How its last call ended.
    pub(crate) answer: Option<Answer>,
    pub(crate) settled: Option<bool>,
    pub(crate) dead_letters: Option<usize>,
    /// How many instances called for these messages, taken together.
    pub(crate) instances: Option<usize>,
    pub(crate) disturbed: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Answer {
    Ok,
    Retryable,
    Permanent,
    /// The subject hung up before the answer.
    Abandoned,
    /// Its request failed over another message of the batch.
    #[schemars(skip)]
    Collateral,
}

/// A number, or one relative to the policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "toml::Value", into = "String")]
pub(crate) enum Count {
    Exactly(u32),
    AttemptsPlus(i32),
}

impl Count {
    pub(crate) fn given(self, attempts: u32) -> usize {
        match self {
            Self::Exactly(count) => count as usize,
            Self::AttemptsPlus(more) => attempts.saturating_add_signed(more) as usize,
        }
    }

    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let compact: String = text.split_whitespace().collect();
        let count = match compact.strip_prefix("attempts") {
            Some("") => Some(Self::AttemptsPlus(0)),
            Some(more) if more.starts_with(['+', '-']) => more.parse().ok().map(Self::AttemptsPlus),
            _ => compact.parse().ok().map(Self::Exactly),
        };
        count.ok_or_else(|| format!("{text:?} is not a count: write a number, \"attempts\" or \"attempts - 1\""))
    }
}

impl TryFrom<toml::Value> for Count {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        value.as_str().map_or_else(|| Self::parse(&value.to_string()), Self::parse)
    }
}

impl From<Count> for String {
    fn from(count: Count) -> Self {
        match count {
            Count::Exactly(count) => count.to_string(),
            Count::AttemptsPlus(more) => format!("attempts{more:+}"),
        }
    }
}
