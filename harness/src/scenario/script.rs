//! How the handler answers each call for a message.

use std::{fmt, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::{Answer, Count};

const MAX_DELAY: Duration = Duration::from_secs(50);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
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

impl Reply {
    /// A hold that nobody has decided ends well.
    pub(crate) fn answer(self) -> Answer {
        match self {
            Self::Ok | Self::Hold => Answer::Ok,
            Self::Retryable | Self::Reset => Answer::Retryable,
            Self::Permanent => Answer::Permanent,
        }
    }

    /// What a request gets whose messages would get these.
    pub(crate) fn worst(replies: impl IntoIterator<Item = Self>) -> Self {
        let order = [Self::Retryable, Self::Reset, Self::Permanent];
        replies.into_iter().max_by_key(|reply| order.iter().position(|own| own == reply)).unwrap_or_default()
    }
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

    /// `None` if every call is ok at once.
    pub(super) fn in_words(&self) -> Option<String> {
        let entries = self.0.iter().map(|Entry { reply, delay, times }| {
            let delay = (!delay.is_zero()).then(|| format!(" after {}", humantime::format_duration(*delay)));
            let times = (*times != Count::Exactly(1)).then(|| format!(" * {times}"));
            format!("{reply}{}{}", delay.unwrap_or_default(), times.unwrap_or_default())
        });
        (!self.0.is_empty()).then(|| entries.collect::<Vec<_>>().join(", then "))
    }

    pub(crate) fn may_fail(&self) -> bool {
        self.0.iter().any(|entry| entry.reply.answer() != Answer::Ok)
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
