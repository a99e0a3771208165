//! Brings `known_failing` in a subject's file up to date with a run. The rest of the file stays as it is.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::{self, Write},
    mem::take,
    path::Path,
};

use tempfile::NamedTempFile;
use toml_edit::{Array, DocumentMut, InlineTable, Item, RawString, Value};

use crate::{
    command::{Known, Problem, mark_known, saved::SavedRun},
    model::Clause,
    report::{Standing, counted},
    subject::KnownFailing,
};

const KEY: &str = "known_failing";

/// Says what it did. `run` is judged with the file's own waivers.
pub(super) fn write(file: &Path, listed: &KnownFailing, run: &SavedRun) -> Result<String, Problem> {
    let mut entries = run.entries();
    let broken = |id: &String| -> BTreeSet<Clause> {
        entries.iter().filter(|entry| entry.outcome.id == *id).flat_map(|entry| entry.violated()).collect()
    };
    // A pattern says more than one run can, so only an entry that spells out one id is narrowed.
    let is_outdated = |index: usize, known: &Known| {
        let is_changed = |id: &String| !broken(id).is_empty() && broken(id) != known.clauses;
        known.is_stale(&entries) || known.ids.iter().any(|id| listed.entries[index].pattern.names(id) && is_changed(id))
    };
    let goes: Vec<_> = run.plan.known.iter().enumerate().map(|(index, known)| is_outdated(index, known)).collect();
    let kept = || run.plan.known.iter().zip(&goes).filter(|(_, goes)| !**goes).map(|(known, _)| known);
    let mut failures: BTreeMap<String, BTreeSet<Clause>> = BTreeMap::new();
    for entry in &mut entries {
        mark_known(entry, kept());
        if entry.standing() == Standing::Failed {
            failures.entry(entry.outcome.id.clone()).or_default().extend(entry.violated());
        }
    }

    let source = &listed.source;
    let mut document: DocumentMut =
        source.text.parse().map_err(|error: toml_edit::TomlError| source.invalid(0, error.message()))?;
    let item = document.entry(KEY).or_insert(Item::Value(Array::new().into()));
    item.make_value();
    let list = item.as_array_mut().ok_or_else(|| source.invalid(0, "`known_failing` is not a list"))?;
    edit(list, &goes, failures.iter().map(|(id, clauses)| entry(id, clauses)).collect());
    replace(file, &document.to_string()).map_err(Problem::unwritable(file))?;
    let removed = goes.iter().filter(|goes| **goes).count();
    Ok(format!("{}: wrote {}, and took out {removed}", file.display(), counted(failures.len(), "known failure")))
}

fn entry(id: &str, clauses: &BTreeSet<Clause>) -> Value {
    let ids = || clauses.iter().map(|clause| clause.id());
    let clause = ids().next().filter(|_| clauses.len() == 1).map_or_else(|| Value::from_iter(ids()), Value::from);
    InlineTable::from_iter([("scenario", Value::from(globset::escape(id))), ("clause", clause)]).into()
}

/// Keeps every comment. One that follows an entry on its line is stored with what comes next.
fn edit(list: &mut Array, goes: &[bool], new: Vec<Value>) {
    let text = |raw: Option<&RawString>| raw.and_then(RawString::as_str).unwrap_or_default().to_owned();
    let (old, mut comments) = (Vec::from_iter(list.iter().cloned()), String::new());
    list.clear();
    for (mut value, &goes) in old.into_iter().zip(goes) {
        let (before, after) = (text(value.decor().prefix()), text(value.decor().suffix()));
        if goes {
            comments.extend([before.trim_end(), after.trim_end()]);
            continue;
        }
        let gap = if comments.is_empty() || before.contains('\n') { "" } else { "\n  " };
        value.decor_mut().set_prefix(format!("{}{gap}{before}", take(&mut comments)));
        list.push_formatted(value);
    }
    if new.is_empty() && comments.is_empty() {
        return;
    }
    comments += text(Some(list.trailing())).trim_end();
    new.into_iter().for_each(|value| list.push_formatted(value.decorated(take(&mut comments) + "\n  ", "")));
    list.set_trailing_comma(true);
    list.set_trailing(comments + "\n");
}

/// Through a rename, so that a full disk leaves the user's file whole. A link stays a link.
fn replace(file: &Path, text: &str) -> io::Result<()> {
    let file = file.canonicalize()?;
    let mut draft = NamedTempFile::new_in(file.parent().unwrap_or(&file))?;
    draft.as_file().set_permissions(fs::metadata(&file)?.permissions())?;
    draft.write_all(text.as_bytes())?;
    Ok(draft.persist(file).map(drop)?)
}
