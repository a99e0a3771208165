//! Opens what a subject has wrapped messages in: JSON, its strings, and base64.

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use serde_json::Value;

use crate::model::Digest;

/// Base64 in a JSON string in a JSON string is as deep as wrappers go.
const MAX_DEPTH: usize = 3;
/// Shorter runs of letters are words.
const SHORTEST_BASE64: usize = 8;

pub(super) enum Layer<'a> {
    Bytes(&'a [u8]),
    /// An object or an array, with its keys in order.
    Json(&'a Value),
}

/// Shows the bytes, and what is inside them. `visit` says whether to go on into what it was shown.
pub(super) fn unwrap(bytes: &[u8], visit: &mut dyn FnMut(Layer) -> bool) {
    open(bytes, 0, visit);
}

/// The same for any spacing and any order of keys.
pub(super) fn json_digest(sorted: &Value) -> Digest {
    Digest::of(sorted.to_string().as_bytes())
}

/// Grows with all that the value holds, and is much quicker to tell than its digest.
pub(super) fn weight(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(fields) => fields.values().map(weight).sum(),
        _ => 0,
    }
}

/// One value, or one on each line.
pub(super) fn sorted_json(bytes: &[u8]) -> Option<Vec<Value>> {
    let mut values = serde_json::Deserializer::from_slice(bytes).into_iter().collect::<Result<Vec<Value>, _>>().ok()?;
    values.iter_mut().for_each(Value::sort_all_objects);
    Some(values)
}

fn open(bytes: &[u8], depth: usize, visit: &mut dyn FnMut(Layer) -> bool) {
    if !visit(Layer::Bytes(bytes)) || depth == MAX_DEPTH {
        return;
    }
    if let Some(values) = sorted_json(bytes) {
        return values.iter().for_each(|value| walk(value, depth, visit));
    }
    let runs = bytes.split(|byte| !byte.is_ascii_alphanumeric() && !b"+/-_".contains(byte));
    for run in runs.filter(|run| run.len() >= SHORTEST_BASE64) {
        let standard = run.iter().map(|&letter| match letter {
            b'-' => b'+',
            b'_' => b'/',
            other => other,
        });
        if let Ok(decoded) = BASE64_STANDARD_NO_PAD.decode(standard.collect::<Vec<_>>()) {
            open(&decoded, depth + 1, visit);
        }
    }
}

fn walk(value: &Value, depth: usize, visit: &mut dyn FnMut(Layer) -> bool) {
    match value {
        Value::String(text) => open(text.as_bytes(), depth + 1, visit),
        Value::Array(items) if visit(Layer::Json(value)) => items.iter().for_each(|item| walk(item, depth, visit)),
        Value::Object(fields) if visit(Layer::Json(value)) => {
            fields.values().for_each(|field| walk(field, depth, visit))
        }
        _ => {}
    }
}
