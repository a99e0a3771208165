//! The body of a service's own messages, with the places that differ from one to the next.

use serde::Deserialize;

use super::sample::Place;

const ID: &str = "${id}";
const PADDING: &str = "${padding}";
/// The id is looked for in the first 4 KiB of a body.
const MAX_BYTES_BEFORE_ID: usize = 4000;
const MAX_TEMPLATE_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Mould {
    bytes: Vec<u8>,
    /// In order.
    ids: Vec<Place>,
    /// Where the body can grow.
    padding: Option<usize>,
    is_json: bool,
}

pub(super) fn is_json(bytes: &[u8]) -> bool {
    serde_json::from_slice::<serde::de::IgnoredAny>(bytes).is_ok()
}

impl TryFrom<String> for Mould {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let (head, tail) = text.split_once(PADDING).map_or((&*text, None), |(head, tail)| (head, Some(tail)));
        if text.len() > MAX_TEMPLATE_BYTES {
            return Err("the body is over the limit of 64 KiB: shorten it");
        }
        if head.find(ID).is_none_or(|start| start > MAX_BYTES_BEFORE_ID) {
            return Err("the body needs ${id}, within its first 4000 bytes and before ${padding}");
        }
        let plain = [head, tail.unwrap_or_default()].concat();
        if plain.replace(ID, "").contains("${") {
            return Err("a body knows ${id}, and ${padding} once; it has no other placeholders");
        }
        let ids = plain.match_indices(ID).map(|(start, _)| (start..start + ID.len(), 0)).collect();
        let is_json = is_json(plain.replace(ID, "1").as_bytes());
        Ok(Self { bytes: plain.into(), ids, padding: tail.map(|_| head.len()), is_json })
    }
}

impl Mould {
    pub(super) fn from_sample(bytes: Vec<u8>, ids: Vec<Place>) -> Self {
        Self { is_json: is_json(&bytes), bytes, ids, padding: None }
    }

    pub(crate) fn can_grow(&self) -> bool {
        self.padding.is_some()
    }

    /// The bytes before and after the padding. `odd` adds spacing that an encoder would drop, if the body is JSON.
    pub(super) fn around_padding(&self, spell: impl Fn(usize) -> Vec<u8>, odd: bool) -> [Vec<u8>; 2] {
        let (split, space) =
            (self.padding.unwrap_or(self.bytes.len()), if odd && self.is_json { " \r\n\t" } else { "" });
        let [head, tail] = [0..split, split..self.bytes.len()].map(|part| {
            let (mut filled, mut from) = (Vec::new(), part.start);
            for (place, spelling) in self.ids.iter().filter(|(place, _)| part.contains(&place.start)) {
                filled.extend_from_slice(&self.bytes[from..place.start]);
                filled.extend(spell(*spelling));
                from = place.end;
            }
            filled.extend_from_slice(self.bytes.get(from..part.end).unwrap_or_default());
            filled
        });
        [[space.as_bytes(), &head].concat(), [&tail, space.as_bytes()].concat()]
    }
}
