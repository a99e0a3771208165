//! Brings `known_failing` in a subject's file up to date with a run. The rest of the file stays as it is.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use toml_edit::{Array, DocumentMut, InlineTable, Item, Value};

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
    let mut index = goes.iter();
    list.retain(|_| index.next() != Some(&true));
    for (id, clauses) in &failures {
        let ids = || clauses.iter().map(|clause| clause.id());
        let clause = ids().next().filter(|_| clauses.len() == 1).map_or_else(|| Value::from_iter(ids()), Value::from);
        let table = InlineTable::from_iter([("scenario", Value::from(globset::escape(id))), ("clause", clause)]);
        list.push_formatted(Value::from(table).decorated("\n  ", ""));
        list.set_trailing_comma(true);
    }
    if !failures.is_empty() && !list.trailing().as_str().is_some_and(|trailing| trailing.ends_with('\n')) {
        list.set_trailing("\n");
    }
    fs::write(file, document.to_string()).map_err(Problem::unwritable(file))?;
    let removed = goes.iter().filter(|goes| **goes).count();
    Ok(format!("{}: wrote {}, and took out {removed}", file.display(), counted(failures.len(), "known failure")))
}
