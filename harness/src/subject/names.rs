//! The names that a deployed service has built in.

use schemars::JsonSchema;
use serde::Deserialize;

const MAX_NAME_CHARS: usize = 200;

/// Names that the consumer cannot change. Ackid makes up those left out.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FixedNames {
    /// The topic or stream.
    pub(crate) source: Option<String>,
    /// The group or durable.
    pub(crate) group: Option<String>,
    /// The topic or NATS subject for dead letters.
    pub(crate) dead_letter: Option<String>,
    /// NATS: messages are published on this subject, a dot and their key.
    pub(crate) subject_prefix: Option<String>,
}

impl FixedNames {
    pub(crate) fn any(&self) -> bool {
        *self != Self::default()
    }

    pub(super) fn check(&self, on_nats: bool) -> Result<(), String> {
        let names = [&self.source, &self.group, &self.dead_letter, &self.subject_prefix];
        if let Some(name) = names.into_iter().flatten().find(|name| !is_legal(name)) {
            return Err(format!(
                "{name:?} is not a name: write up to 200 letters, digits, `-` or `_`, and single dots"
            ));
        }
        if self.source.is_some() && self.source == self.dead_letter {
            return Err("the source and the dead-letter destination need different names".to_owned());
        }
        if !on_nats {
            return Ok(());
        }
        if let Some(name) = [&self.source, &self.group].into_iter().flatten().find(|name| name.contains('.')) {
            return Err(format!("{name:?}: the name of a NATS stream or durable cannot have a dot"));
        }
        let prefix = self.subject_prefix.clone().or(self.source.as_ref().map(|source| format!("{source}.events")));
        match (prefix, &self.dead_letter) {
            (Some(prefix), Some(subject)) if subject.starts_with(&format!("{prefix}.")) => Err(format!(
                "the source stream captures {prefix}.>, and would capture {subject}: write a longer subject_prefix"
            )),
            _ => Ok(()),
        }
    }
}

fn is_legal(name: &str) -> bool {
    let is_word = |word: &str| {
        !word.is_empty() && word.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter))
    };
    name.len() <= MAX_NAME_CHARS && name.split('.').all(is_word)
}
