//! How the handler answers each call for a message.

use std::{fmt, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MAX_DELAY: Duration = Duration::from_secs(50);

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

    fn parse(text: &str) -> Result<Self, String> {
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Reply {
    #[default]
    Ok,
    Retryable,
    Permanent,
    /// The call's connection is reset, which counts as retryable.
    Reset,
    /// No answer until a `release` step.
    Hold,
}

/// One entry of a script: `REPLY [after TIME] [* COUNT]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Entry {
    pub(crate) reply: Reply,
    pub(crate) delay: Duration,
    times: Count,
}

impl Entry {
    const OK: Self = Self { reply: Reply::Ok, delay: Duration::ZERO, times: Count::Exactly(1) };
}

impl TryFrom<String> for Entry {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let wrong = |cause: &dyn fmt::Display| format!("cannot read the answer {text:?}: {cause}");
        let (answer, times) = text.split_once('*').unwrap_or((&text, "1"));
        let (reply, delay) = answer.split_once(" after ").unwrap_or((answer, "0s"));
        let delay = humantime::parse_duration(delay.trim()).map_err(|error| wrong(&error))?;
        if delay > MAX_DELAY {
            return Err(wrong(&"an answer may be delayed by 50s at most"));
        }
        let reply = toml::Value::from(reply.trim()).try_into().map_err(|error| wrong(&error.message()))?;
        Ok(Self { reply, delay, times: Count::parse(times)? })
    }
}

/// The answers to a message's calls, in order. The last one repeats for ever.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub(crate) struct Script(Vec<Entry>);

impl Script {
    /// The answer to the call that follows `earlier` others.
    pub(crate) fn entry(&self, earlier: usize, attempts: u32) -> Entry {
        let mut covered = 0;
        let found = self.0.iter().find(|entry| {
            covered += entry.times.given(attempts);
            earlier < covered
        });
        found.or(self.0.last()).copied().unwrap_or(Entry::OK)
    }

    /// The fewest attempts under which the script can reach its last answer.
    pub(crate) fn attempts_needed(&self) -> usize {
        let fixed = self.0.iter().filter_map(|entry| match entry.times {
            Count::Exactly(times) => Some(times as usize),
            Count::AttemptsPlus(_) => None,
        });
        fixed.sum()
    }
}
