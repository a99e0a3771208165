//! The shape that a deployed service expects of its messages, and gives its dead letters.

use std::{
    fs::File,
    io::Read,
    iter,
    path::{Path, PathBuf},
};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    mould,
    mould::Mould,
    sample,
    sample::{IdKind, Spellings},
};
use crate::model::{FIRST_LONG_ID, HeaderNames, MessageId, Scalar};

/// Brokers take about 1 MB by default.
const MAX_SAMPLE_BYTES: u64 = 900_000;

/// What the messages look like.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct MessageTable {
    /// The body, with `${id}` for the message's id and, after it, `${padding}` for letters that make it larger.
    #[schemars(with = "Option<String>")]
    body: Option<Mould>,
    /// In place of `body`: a file with a real message, in any encoding.
    body_file: Option<PathBuf>,
    /// The id as it stands in that file.
    #[schemars(with = "Option<Scalar>")]
    sample_id: Option<toml::Value>,
    /// The kind of id that the service expects.
    id: IdKind,
    headers: HeaderNames,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct MessageShape {
    pub(crate) body: Option<Mould>,
    pub(crate) spellings: Spellings,
    pub(crate) headers: HeaderNames,
}

impl MessageTable {
    pub(super) fn shape(self, folder: &Path) -> Result<MessageShape, String> {
        let Self { body, body_file, sample_id, id: kind, headers } = self;
        headers.check()?;
        let (file, id) = match (body_file, sample_id) {
            (None, None) => return Ok(MessageShape { body, spellings: sample::spellings(kind), headers }),
            _ if body.is_some() => return Err("write either `body`, or `body_file` with `sample_id`".to_owned()),
            (Some(file), Some(id)) => (file, id.as_str().map_or_else(|| id.to_string(), |id| id.trim().to_owned())),
            _ => return Err("`body_file` and `sample_id` go together: write both or neither".to_owned()),
        };
        let (mut bytes, name) = (Vec::new(), file.display());
        let read =
            File::open(folder.join(&file)).and_then(|own| own.take(MAX_SAMPLE_BYTES + 1).read_to_end(&mut bytes));
        if read.map_err(|cause| format!("{name}: {cause}; `body_file` is relative to this file"))? as u64
            > MAX_SAMPLE_BYTES
        {
            return Err(format!("{name} is over the limit of 900,000 bytes: take a smaller message"));
        }
        let (spellings, places) = sample::locate(kind, &id, &bytes, mould::is_json(&bytes))?;
        Ok(MessageShape { body: Some(Mould::from_sample(bytes, places)), spellings, headers })
    }
}

impl MessageShape {
    /// The body and the id are Ackid's own.
    pub(crate) fn is_standard(&self) -> bool {
        self.body.is_none() && self.spellings.is_empty()
    }

    pub(crate) fn id_text(&self, id: MessageId) -> String {
        String::from_utf8_lossy(&self.spell(id, 0)).into_owned()
    }

    /// The service's own body, before and after the padding.
    pub(crate) fn around_padding(&self, id: MessageId, odd: bool) -> Option<[Vec<u8>; 2]> {
        Some(self.body.as_ref()?.around_padding(|spelling| self.spell(id, spelling), odd))
    }

    /// How many messages can have ids of one length.
    pub(crate) fn most_ids(&self) -> u32 {
        let fits = |number: &u32| {
            self.spellings.iter().all(|one| one.write(MessageId(*number)).len() == one.write(MessageId(0)).len())
        };
        iter::successors(Some(FIRST_LONG_ID - 1), |number| Some(number / 4 * 3)).find(fits).unwrap_or_default()
    }

    fn spell(&self, id: MessageId, spelling: usize) -> Vec<u8> {
        self.spellings.get(spelling).map_or_else(|| id.text().into(), |own| own.write(id))
    }
}

/// What the dead letters look like.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct DeadLetterTable {
    pub(super) format: LetterFormat,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum LetterFormat {
    /// The message's own body, key and headers.
    #[default]
    #[serde(alias = "Copy", alias = "COPY")]
    Copy,
    /// A wrapper that holds the message as it is, or as text, JSON or base64.
    #[serde(alias = "Envelope", alias = "ENVELOPE")]
    Envelope,
}
