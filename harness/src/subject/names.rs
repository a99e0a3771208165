//! The names that a deployed service has built in.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::{Broker, Semantics, Several};

const MAX_NAME_CHARS: usize = 200;

/// Names that the consumer cannot change. Ackid makes up those left out.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct FixedNames {
    /// The topic or stream, or several.
    pub(crate) source: Several<String>,
    /// The retry topics or NATS subjects, in the order in which a message passes through them.
    pub(crate) retry: Several<String>,
    /// The group or durable.
    pub(crate) group: Option<String>,
    /// The topic or NATS subject for dead letters.
    pub(crate) dead_letter: Option<String>,
    /// NATS: messages are published on this subject, a dot and their key.
    subject_prefix: Option<String>,
    /// NATS: what the stream captures, or each of several streams. A message's key fills the wildcards.
    subjects: Several<String>,
    /// NATS: where a precreated durable pushes its messages.
    pub(crate) deliver_subject: Option<String>,
    /// NATS: the queue group that shares them.
    pub(crate) queue_group: Option<String>,
}

impl FixedNames {
    pub(crate) fn any(&self) -> bool {
        *self != Self::default()
    }

    /// Where messages are published: the topics, or the NATS subjects.
    pub(crate) fn feeds(&self, broker: Broker) -> Vec<String> {
        match broker.semantics() {
            Semantics::Log => self.source.to_vec(),
            Semantics::Lease => self.subjects(&self.source),
        }
    }

    /// What these streams capture.
    pub(crate) fn subjects(&self, streams: &[String]) -> Vec<String> {
        match &self.subject_prefix {
            Some(prefix) => vec![format!("{prefix}.>")],
            // One level down, so that a source does not capture `<source>.dead-letter`.
            None if self.subjects.is_empty() => streams.iter().map(|stream| format!("{stream}.events.>")).collect(),
            None => self.subjects.to_vec(),
        }
    }

    pub(super) fn check(&self, on_nats: bool, precreated_durable: bool) -> Result<(), String> {
        let topics: Vec<_> = self.source.iter().chain(&*self.retry).chain(&self.dead_letter).collect();
        let others =
            [&self.group, &self.subject_prefix, &self.deliver_subject, &self.queue_group].into_iter().flatten();
        topics.iter().copied().chain(others).try_for_each(|name| check_name(name))?;
        if let Some(index) = (1..topics.len()).find(|&index| topics[..index].contains(&topics[index])) {
            return Err(format!(
                "{:?} stands twice: sources, retry topics and the dead-letter destination need different names",
                topics[index]
            ));
        }
        if self.deliver_subject.is_some() && !precreated_durable
            || self.queue_group.is_some() && self.deliver_subject.is_none()
        {
            return Err("`queue_group` needs `deliver_subject`, and that needs `precreated_durable = true`; a service that creates its durable needs none of them".to_owned());
        }
        if on_nats { self.check_streams() } else { Ok(()) }
    }

    pub(super) fn check_output(&self, name: &str, on_nats: bool) -> Result<(), String> {
        let mut taken = self.source.iter().chain(&*self.retry).chain(&self.dead_letter).chain(&self.deliver_subject);
        let is_captured = on_nats && self.subjects(&self.source).iter().any(|subject| overlap(subject, name));
        if taken.any(|own| own == name) || is_captured {
            return Err(format!("{name:?} is in use under [names]: the output needs a name of its own"));
        }
        check_name(name)
    }

    fn check_streams(&self) -> Result<(), String> {
        if let Some(name) = self.source.iter().chain(&self.group).find(|name| name.contains('.')) {
            return Err(format!(
                "{name:?}: the name of a NATS stream or durable cannot have a dot; a subject goes in `subjects`"
            ));
        }
        if self.subject_prefix.is_some() && !self.subjects.is_empty() {
            return Err("write either `subject_prefix` or `subjects`".to_owned());
        }
        let subjects = self.subjects(&self.source);
        if self.source.len() > 1 && subjects.len() != self.source.len() {
            return Err("several streams need one entry of `subjects` each, in the same order".to_owned());
        }
        for (index, subject) in subjects.iter().enumerate() {
            let plain = subject
                .strip_suffix(".>")
                .unwrap_or(subject)
                .split('.')
                .map(|token| if token == "*" { "x" } else { token });
            if !is_legal(&plain.collect::<Vec<_>>().join(".")) {
                return Err(format!(
                    "{subject:?} is not a subject: write names with dots between them, `*` for any one, and `>` last"
                ));
            }
            let mut others = subjects[..index].iter().chain(&self.dead_letter).chain(&self.deliver_subject);
            if let Some(other) = others.find(|other| overlap(subject, other)) {
                return Err(format!(
                    "the source stream captures {subject}, and would capture {other}: write a longer subject_prefix, or narrower `subjects`"
                ));
            }
        }
        Ok(())
    }
}

/// Whether some NATS subject matches both patterns.
pub(crate) fn overlap(one: &str, other: &str) -> bool {
    let (mut one, mut other) = (one.split('.'), other.split('.'));
    loop {
        match (one.next(), other.next()) {
            (None, None) | (Some(">"), Some(_)) | (Some(_), Some(">")) => return true,
            (Some(left), Some(right)) if left == right || left == "*" || right == "*" => {}
            _ => return false,
        }
    }
}

fn check_name(name: &str) -> Result<(), String> {
    match is_legal(name) {
        true => Ok(()),
        false => Err(format!("{name:?} is not a name: write up to 200 letters, digits, `-` or `_`, and single dots")),
    }
}

fn is_legal(name: &str) -> bool {
    let is_word = |word: &str| {
        !word.is_empty() && word.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter))
    };
    name.len() <= MAX_NAME_CHARS && name.split('.').all(is_word)
}
