//! What a history keeps of a message's bytes: enough to identify and compare them.

use compact_str::{CompactString, format_compact};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

/// A scenario's ids start with this, so that they can be found in a payload of any shape.
pub(crate) const ID_PREFIX: &str = "ackid-m";
pub(crate) const ID_HEADER: &str = "ackid-id";
pub(crate) const ID_DIGITS: usize = 6;
/// A benchmark needs more ids than six digits give. Its own begin here, so that all have one length.
pub(crate) const FIRST_LONG_ID: u32 = 100_000_000;
pub(crate) const LONG_ID_PREFIX: &str = "ackid-n";
pub(crate) const LONG_ID_DIGITS: usize = 9;
/// A lone message has its id in this many bytes from its start.
pub(crate) const ID_SEARCH_BYTES: usize = 4096;
const MAX_HEADERS: usize = 256;
const MAX_TEXT_CHARS: usize = 256;
const SHOWN_OF_LONG_TEXT: usize = 60;

/// A message, by the order in which its scenario published it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct MessageId(pub(crate) u32);

impl MessageId {
    /// The id as it stands in the `ackid-id` header and in the payload.
    pub(crate) fn text(self) -> String {
        let prefix = if self.0 < FIRST_LONG_ID { ID_PREFIX } else { LONG_ID_PREFIX };
        format!("{prefix}{:0ID_DIGITS$}", self.0)
    }

    pub(crate) fn find_in(bytes: &[u8]) -> Option<Self> {
        let head = String::from_utf8_lossy(head_of(bytes));
        let after = |prefix, digits| head.split_once(prefix)?.1.get(..digits)?.parse().ok().map(Self);
        after(ID_PREFIX, ID_DIGITS).or_else(|| after(LONG_ID_PREFIX, LONG_ID_DIGITS))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Digest {
    pub(crate) size: usize,
    pub(crate) hash: u64,
}

impl Digest {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        Self { size: bytes.len(), hash: xxh3_64(bytes) }
    }
}

/// Takes in a body piece by piece, and keeps only what `Content` needs of it.
#[derive(Default)]
pub(crate) struct BodySummary {
    pub(crate) head: Vec<u8>,
    size: usize,
    hash: Xxh3Default,
}

impl BodySummary {
    pub(crate) fn add(&mut self, piece: &[u8], head_size: usize) {
        self.head.extend_from_slice(&piece[..piece.len().min(head_size - self.head.len())]);
        self.size += piece.len();
        self.hash.update(piece);
    }

    pub(crate) fn content<'a>(&self, headers: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Content {
        Content {
            body: Digest { size: self.size, hash: self.hash.digest() },
            ..Content::of(head_of(&self.head), None, headers)
        }
    }
}

/// A message as it was published, handed to the handler or dead-lettered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Content {
    /// The id in the payload or, failing that, in the headers.
    pub(crate) id: Option<MessageId>,
    pub(crate) body: Digest,
    /// Kafka's record key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) key: Option<CompactString>,
    /// Short texts are kept in place, since following pointers is most of what judging them costs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) headers: Vec<(CompactString, CompactString)>,
}

impl Content {
    /// A null body counts as an empty one. Of a long key or header, the start and a hash are kept.
    pub(crate) fn of<'a>(
        body: &[u8],
        key: Option<&[u8]>,
        headers: impl IntoIterator<Item = (&'a str, &'a [u8])>,
    ) -> Self {
        let headers = headers.into_iter().take(MAX_HEADERS);
        let mut content = Self {
            id: MessageId::find_in(body),
            body: Digest::of(body),
            key: key.filter(|key| !key.is_empty()).map(text),
            headers: headers.map(|(name, value)| (text(name.as_bytes()), text(value))).collect(),
        };
        content.id = content.id.or_else(|| MessageId::find_in(content.header(ID_HEADER)?.as_bytes()));
        content
    }

    /// For a row, which need not hold the message's bytes.
    pub(crate) fn only_id(id: MessageId) -> Self {
        Self { id: Some(id), ..Self::of(b"", None, []) }
    }

    /// The header's value; an empty one counts as absent.
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(own, value)| own.eq_ignore_ascii_case(name) && !value.is_empty())
            .map(|(_, value)| value.as_str())
    }
}

/// Escaping keeps different bytes different, which a lossy conversion would not.
fn text(bytes: &[u8]) -> CompactString {
    let text: CompactString = bytes.escape_ascii().take(MAX_TEXT_CHARS + 1).map(char::from).collect();
    if text.len() <= MAX_TEXT_CHARS {
        return text;
    }
    format_compact!("{}... ({} bytes, hash {:016x})", &text[..SHOWN_OF_LONG_TEXT], bytes.len(), xxh3_64(bytes))
}

pub(crate) fn head_of(body: &[u8]) -> &[u8] {
    &body[..body.len().min(ID_SEARCH_BYTES)]
}
