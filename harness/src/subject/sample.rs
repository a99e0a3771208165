//! Chooses ids of the kind that a service expects, and finds the place of the id in a sample message.

use std::ops::Range;

use memchr::memmem;
use schemars::JsonSchema;
use serde::Deserialize;
use strum::Display;
use uuid::Uuid;

use super::spelling::{Code, Spelling};
use crate::model::ID_SEARCH_BYTES;

/// A version 4 UUID but for its last 8 digits.
const UUID_HEAD: Uuid = uuid::uuid!("ac1d5eed-7e57-4a11-8000-000000000000");
/// Nine digits that fit a signed 32-bit field, and that no clock of today reads in seconds.
const INTEGER_BASE: u64 = 730_000_000;
/// What takes the place of the last 7 characters of a text id.
const TEXT_BASE: u64 = 7_300_000;
const CONTEXT_BYTES: usize = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum IdKind {
    #[default]
    #[serde(alias = "Text", alias = "TEXT")]
    Text,
    #[serde(alias = "Uuid", alias = "UUID")]
    Uuid,
    #[serde(alias = "Integer", alias = "INTEGER")]
    Integer,
}

/// The ways in which a subject's ids may be written, the one for text first. Empty for Ackid's own.
pub(super) type Spellings = Vec<Spelling>;
/// Where an id stands in a sample, and the index of its spelling.
pub(super) type Place = (Range<usize>, usize);

pub(super) fn spellings(kind: IdKind) -> Spellings {
    match kind {
        IdKind::Text => Vec::new(),
        IdKind::Integer => vec![decimal("", INTEGER_BASE)],
        IdKind::Uuid => {
            let spell = |form: Vec<u8>| match form.len() {
                16 => Spelling::new(&form[..12], Code::BigEndian, 4, 0),
                length => Spelling::new(&form[..length - 8], Code::Hex, 8, 0),
            };
            uuid_forms(UUID_HEAD).map(spell).into()
        }
    }
}

/// The error says why no other id can take the sample's place.
pub(super) fn locate(kind: IdKind, id: &str, body: &[u8], is_json: bool) -> Result<(Spellings, Vec<Place>), String> {
    let (spellings, mut places) = match kind {
        IdKind::Uuid => {
            let id = id.parse().map_err(|_| format!("{id:?} is not a UUID: correct sample_id, or `id`"))?;
            let forms = uuid_forms(id).into_iter().enumerate();
            (spellings(kind), forms.flat_map(|(index, form)| places_of(&form, body, index)).collect())
        }
        IdKind::Text => (vec![like_text(id, is_json)?], places_of(id.as_bytes(), body, 0)),
        IdKind::Integer => {
            let value = id.parse::<i64>().ok().and_then(|value| value.try_into().ok());
            integer(
                value.ok_or(format!("{id:?} is not a whole number above 0: correct sample_id, or `id`"))?,
                body,
                is_json,
            )?
        }
    };
    places.sort_by_key(|(range, _)| range.start);
    places.dedup_by(|(later, _), (earlier, _)| later.start < earlier.end);
    match places.first() {
        Some((first, _)) if first.end <= ID_SEARCH_BYTES - 96 => Ok((spellings, places)),
        _ => Err(format!(
            "the id {id:?} is not in the first 4000 bytes of the sample: check sample_id and `id`, and that the file is not compressed"
        )),
    }
}

fn uuid_forms(id: Uuid) -> [Vec<u8>; 5] {
    let (long, short) = (id.hyphenated().to_string(), id.simple().to_string());
    [long.clone().into(), long.to_uppercase().into(), short.to_uppercase().into(), short.into(), id.as_bytes().into()]
}

fn decimal(prefix: &str, base: u64) -> Spelling {
    Spelling::new(prefix, Code::Decimal, base.to_string().len(), base)
}

fn places_of(form: &[u8], body: &[u8], spelling: usize) -> Vec<Place> {
    memmem::find_iter(body, form).map(|start| (start..start + form.len(), spelling)).collect()
}

/// It keeps the sample's start, which a service may check, and its length, which only JSON can do without.
fn like_text(id: &str, is_json: bool) -> Result<Spelling, String> {
    match id.len().checked_sub(7).and_then(|kept| id.get(..kept)).filter(|kept| !kept.is_empty()) {
        Some(kept) => Ok(decimal(kept, TEXT_BASE)),
        None if is_json && id.len() >= 3 => Ok(decimal(id, TEXT_BASE)),
        None => Err(format!("the id {id:?} is too short to replace: use a sample whose id has 8 characters or more")),
    }
}

fn integer(value: u64, body: &[u8], is_json: bool) -> Result<(Spellings, Vec<Place>), String> {
    if is_json {
        let mut places = places_of(value.to_string().as_bytes(), body, 0);
        let is_part = |at: usize| body.get(at).is_some_and(|byte| byte.is_ascii_digit() || *byte == b'.');
        places.retain(|(range, _)| !is_part(range.start.wrapping_sub(1)) && !is_part(range.end));
        return Ok((spellings(IdKind::Integer), places));
    }
    let width = if u32::try_from(value).is_ok() { 4 } else { 8 };
    let codes = [
        (Code::BigEndian, width),
        (Code::LittleEndian, width),
        (Code::Decimal, 0),
        (Code::Varint, 0),
        (Code::Zigzag, 0),
    ];
    let mut found = codes.into_iter().map(|(code, width)| (code, places_of(&code.write(value, width), body, 1)));
    let Some((code, places)) = found.find(|(_, places)| !places.is_empty()) else { return Ok(Default::default()) };
    let Range { start, end } = places[0].0;
    let (width, power) = (end - start, |base: u64, exponent| base.saturating_pow(exponent as u32).min(i64::MAX as u64));
    // The values that take as many bytes.
    let alike = match code {
        Code::Decimal => power(10, width - 1)..power(10, width),
        Code::Varint => power(128, width - 1)..power(128, width),
        Code::Zigzag => power(128, width - 1) / 2..power(128, width) / 2,
        _ => 0..u64::MAX,
    };
    if alike.end < 1_000_000 {
        return Err(format!(
            "the id {value} takes too few bytes to replace: use a sample whose id has 6 digits or more"
        ));
    }
    let base = if alike.contains(&INTEGER_BASE) { INTEGER_BASE } else { alike.start + (alike.end - alike.start) / 3 };
    let context = [&body[start.saturating_sub(CONTEXT_BYTES)..start], &body[end..body.len().min(end + CONTEXT_BYTES)]];
    let own = Spelling { context: context.map(Vec::from), ..Spelling::new("", code, width, base) };
    Ok((vec![decimal("", base), own], places))
}
