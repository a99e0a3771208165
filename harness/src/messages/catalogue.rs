//! The messages that were published, and which of them some bytes hold.

use std::{collections::HashMap, ops::Range, sync::Mutex};

use memchr::memmem;

use super::wrapping::{self, Layer};
use crate::{
    model::{Content, Digest, FIRST_LONG_ID, ID_HEADER, MessageId, head_of, trace_id},
    subject::{Deployment, LetterFormat, MessageShape, Spelling},
    sync::lock,
};

/// Bytes this long are opened no further if they hold nothing but whole messages, since that would take long.
const LARGE: usize = 64 << 10;

pub(crate) struct Catalogue {
    shape: MessageShape,
    letters: LetterFormat,
    /// Messages may come wrapped, so what it takes to check them is kept.
    keeps_originals: bool,
    published: Mutex<Published>,
}

#[derive(Default)]
struct Published {
    ids: Range<u32>,
    originals: HashMap<MessageId, Original>,
    by_json: HashMap<Digest, MessageId>,
    heaviest_json: usize,
}

#[derive(Clone)]
struct Original {
    content: Content,
    id_offset: usize,
    /// No envelope has one way to spell its key and headers, so only its body is looked for.
    is_odd: bool,
}

/// A message in a batch or an envelope.
pub(crate) struct Held {
    pub(crate) id: MessageId,
    /// The digest of its published body, if all of that is there.
    pub(crate) body: Option<Digest>,
}

impl Catalogue {
    pub(crate) fn new(service: &Deployment) -> Self {
        Self {
            shape: service.message.clone(),
            letters: service.letters,
            keeps_originals: service.handler.batch || service.letters == LetterFormat::Envelope,
            published: Mutex::default(),
        }
    }

    /// For a benchmark, whose messages are too many to keep anything of.
    pub(crate) fn add_range(&self, ids: Range<u32>) {
        lock(&self.published).ids = ids;
    }

    pub(crate) fn add(&self, id: MessageId, body: &[u8], content: &Content, is_odd: bool) {
        let ids = lock(&self.published).ids.clone();
        self.add_range(if ids.is_empty() { id.0 } else { ids.start }..id.0 + 1);
        if self.keeps_originals {
            let id_offset = self.ids_in(head_of(body)).first().map_or(0, |(offset, _)| *offset);
            let json = wrapping::sorted_json(body).and_then(|values| values.into_iter().next());
            let json = json.map(|json| (wrapping::json_digest(&json), wrapping::weight(&json)));
            let mut published = lock(&self.published);
            published.originals.insert(id, Original { content: content.clone(), id_offset, is_odd });
            if let Some((digest, weight)) = json {
                published.by_json.insert(digest, id);
                published.heaviest_json = published.heaviest_json.max(weight);
            }
        }
    }

    /// The first id near the start of these bytes.
    pub(crate) fn id_in(&self, bytes: &[u8]) -> Option<MessageId> {
        match self.shape.spellings.is_empty() {
            true => MessageId::find_in(bytes),
            false => self.ids_in(head_of(bytes)).first().map(|(_, id)| *id),
        }
    }

    /// A record that is a copy of a message.
    pub(crate) fn copy<'a>(
        &self,
        body: &[u8],
        key: Option<&[u8]>,
        headers: impl IntoIterator<Item = (&'a str, &'a [u8])>,
    ) -> Content {
        let content = Content::of(body, key, headers);
        Content { id: self.id_in(body).or(content.id), ..content }
    }

    /// An envelope is given as what it has kept of its message.
    pub(crate) fn letter<'a>(
        &self,
        body: &[u8],
        key: Option<&[u8]>,
        headers: impl IntoIterator<Item = (&'a str, &'a [u8])>,
    ) -> Content {
        let mut letter = self.copy(body, key, headers);
        if self.letters == LetterFormat::Copy {
            return letter;
        }
        let held = self.held_in(body).into_iter().min_by_key(|held| held.body.is_none());
        letter.id = held.as_ref().map(|held| held.id).or(letter.id);
        letter.body = held.and_then(|held| held.body).unwrap_or(letter.body);
        let Some(Original { content: original, is_odd, .. }) = letter.id.and_then(|id| self.original(id)) else {
            return letter;
        };
        let is_inside = |text: &str| {
            let mut is_found = is_odd;
            wrapping::unwrap(body, &mut |layer| {
                is_found |= matches!(layer, Layer::Bytes(bytes) if memmem::find(bytes, text.as_bytes()).is_some());
                !is_found
            });
            is_found
        };
        // An envelope may well have a key of its own.
        if original.key.as_deref().is_none_or(is_inside) {
            letter.key = original.key;
        }
        // Ackid's own id header says no more than the body does.
        let is_kept = |name: &str, value: &str| {
            name == ID_HEADER || is_inside(if name == self.shape.headers.trace { trace_id(value) } else { value })
        };
        letter.headers.extend(original.headers.into_iter().filter(|(name, value)| is_kept(name, value)));
        letter
    }

    /// The messages that an output record is about: those in its body, or else the one in its key or a header.
    pub(crate) fn named_by<'a>(
        &self,
        body: &[u8],
        key: Option<&'a [u8]>,
        headers: impl IntoIterator<Item = (&'a str, &'a [u8])>,
    ) -> Vec<MessageId> {
        let held: Vec<_> = self.held_in(body).iter().map(|held| held.id).collect();
        let beside = key.into_iter().chain(headers.into_iter().map(|(_, value)| value));
        if held.is_empty() {
            beside.flat_map(|bytes| self.ids_in(bytes)).map(|(_, id)| id).take(1).collect()
        } else {
            held
        }
    }

    /// Every message that these bytes name, in their order.
    pub(crate) fn held_in(&self, bytes: &[u8]) -> Vec<Held> {
        let (mut order, mut whole) = (Vec::new(), HashMap::new());
        let mut note = |id: MessageId, body: Option<Digest>| {
            let known = whole.entry(id).or_insert_with(|| {
                order.push(id);
                None
            });
            *known = known.or(body);
            known.is_some()
        };
        wrapping::unwrap(bytes, &mut |layer| match layer {
            Layer::Bytes(bytes) => {
                let found = self.ids_in(bytes);
                let partial =
                    found.iter().filter(|(offset, id)| !note(*id, self.body_around(bytes, *offset, *id))).count();
                bytes.len() < LARGE || found.is_empty() || partial > 0
            }
            Layer::Json(value) if wrapping::weight(value) > lock(&self.published).heaviest_json => true,
            Layer::Json(value) => {
                let digest = wrapping::json_digest(value);
                let id = lock(&self.published).by_json.get(&digest).copied();
                id.is_none_or(|id| !note(id, self.original(id).map(|original| original.content.body)))
            }
        });
        order.into_iter().map(|id| Held { id, body: whole[&id] }).collect()
    }

    fn original(&self, id: MessageId) -> Option<Original> {
        lock(&self.published).originals.get(&id).cloned()
    }

    fn body_around(&self, bytes: &[u8], offset: usize, id: MessageId) -> Option<Digest> {
        let Original { content, id_offset, .. } = self.original(id)?;
        let there = bytes.get(offset.checked_sub(id_offset)?..)?.get(..content.body.size)?;
        Some(content.body).filter(|body| Digest::of(there) == *body)
    }

    /// In the order of their offsets.
    pub(crate) fn ids_in(&self, bytes: &[u8]) -> Vec<(usize, MessageId)> {
        let ids = lock(&self.published).ids.clone();
        let (first, standard) = (ids.start - ids.start % FIRST_LONG_ID, Spelling::standard());
        let spellings = self.shape.spellings.iter().chain([&standard[usize::from(first > 0)]]);
        let numbers = spellings.flat_map(|spelling| spelling.scan(bytes));
        let numbers = numbers.map(|(offset, number)| (offset, MessageId(first.saturating_add(number))));
        let mut found: Vec<_> = numbers.filter(|(_, id)| ids.contains(&id.0)).collect();
        found.sort_unstable();
        found
    }
}
