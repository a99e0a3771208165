//! Reads the sample message, and finds its id if the user has not named it.

use std::{
    collections::BTreeSet,
    fs::File,
    io,
    io::Read,
    path::{Path, PathBuf},
};

use serde_json::Value;
use uuid::Uuid;

use crate::subject::IdKind;

const MAX_BYTES: u64 = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub(super) enum SampleError {
    #[error("--sample {}: {cause}", file.display())]
    Unreadable { file: PathBuf, cause: io::Error },
    #[error("--sample {}: cannot tell which id is the message's own; name it with --sample-id", .0.display())]
    NoId(PathBuf),
}

/// The keys of `[message]`.
pub(super) fn keys(file: &Path, id: Option<&str>) -> Result<Vec<(&'static str, toml::Value)>, SampleError> {
    let mut bytes = Vec::new();
    let read = File::open(file).and_then(|opened| opened.take(MAX_BYTES).read_to_end(&mut bytes));
    read.map_err(|cause| SampleError::Unreadable { file: file.to_owned(), cause })?;
    let text = String::from_utf8_lossy(&bytes);
    if text.contains("${id}") {
        return Ok(vec![("body", text.trim_end().into())]);
    }
    let id = id.map(|id| id.trim().to_owned()).or_else(|| id_field(&bytes)).or_else(|| only_uuid(&text));
    let id = id.ok_or_else(|| SampleError::NoId(file.to_owned()))?;
    let kind = match (id.parse::<Uuid>(), id.parse::<u64>()) {
        (Ok(_), _) => IdKind::Uuid,
        (_, Ok(_)) if !id.starts_with('0') => IdKind::Integer,
        _ => IdKind::Text,
    };
    Ok(vec![
        ("id", kind.to_string().into()),
        ("body_file", file.display().to_string().into()),
        ("sample_id", id.into()),
    ])
}

fn id_field(bytes: &[u8]) -> Option<String> {
    let Value::Object(fields) = serde_json::from_slice(bytes).ok()? else { return None };
    let is_id = |name: &str| ["Id", "ID", "_id", "-id"].iter().any(|end| name.ends_with(end));
    let value = fields
        .get("id")
        .or_else(|| only(fields.iter().filter(|(name, _)| is_id(name)).map(|(_, value)| value).collect()))?;
    value.as_str().map(str::to_owned).or_else(|| value.as_u64().map(|number| number.to_string()))
}

fn only_uuid(text: &str) -> Option<String> {
    let places = text.char_indices().filter_map(|(start, _)| text.get(start..start + uuid::fmt::Hyphenated::LENGTH));
    let found: BTreeSet<_> = places.filter(|place| place.parse::<Uuid>().is_ok()).collect();
    only(Vec::from_iter(found)).map(str::to_owned)
}

fn only<T>(mut all: Vec<T>) -> Option<T> {
    all.pop().filter(|_| all.is_empty())
}
