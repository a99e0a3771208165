//! Reads the `[env]` table of a subject file.

use std::{collections::BTreeMap, env};

use schemars::{JsonSchema, schema_for};
use toml::{Spanned, Value};

use super::{
    template::Template,
    variables::{self, VARIABLES},
};
use crate::{
    input::{InputError, Source},
    model::{Policy, Timeouts},
};

pub(super) type Table = BTreeMap<String, Spanned<Value>>;

pub(super) fn read(source: &Source, table: &Table) -> Result<Vec<(String, Template)>, InputError> {
    let entries = table.iter().map(|(name, value)| {
        let invalid = |cause| source.invalid(value.span().start, format!("variable {name:?}: {cause}"));
        Ok((name.clone(), entry(source, name, value, table).map_err(invalid)?))
    });
    entries.collect()
}

/// TOML puts every key that follows `[env]` into that table, where one of the subject's own would do nothing.
pub(super) fn refuse_misplaced_keys<File: JsonSchema>(source: &Source, table: &Table) -> Result<(), InputError> {
    for (schema, place) in [
        (schema_for!(File), "above the first table"),
        (schema_for!(Policy), "under [policy]"),
        (schema_for!(Timeouts), "under [timeouts]"),
    ] {
        let keys = &schema.as_value()["properties"];
        if let Some((key, value)) = table.iter().find(|(name, _)| keys.get(name).is_some()) {
            let cause =
                format!("`{key}` is a key of the subject file, and below [env] it has no effect: move it {place}");
            return Err(source.invalid(value.span().start, cause));
        }
    }
    Ok(())
}

fn entry(source: &Source, name: &str, value: &Spanned<Value>, table: &Table) -> Result<Template, String> {
    let text = match value.get_ref() {
        Value::String(text) => text.as_str(),
        Value::Array(_) | Value::Table(_) => return Err("write a string, and quote a name that has dots".to_owned()),
        // As written, so that version 3.10 does not become 3.1.
        _ => source.text.get(value.span()).unwrap_or_default(),
    };
    if name.is_empty() || name.contains(['=', '\0']) || text.contains('\0') {
        return Err(
            "a name cannot be empty or hold `=`, and neither name nor value can hold a NUL character".to_owned()
        );
    }
    if let Some(bare) = text.strip_prefix('$').filter(|bare| bare.starts_with("ACKID_")) {
        return Err(format!("only a name in braces is replaced: write ${{{bare}}}"));
    }
    let template = text.parse::<Template>().map_err(|error| error.to_string())?;
    for used in template.names() {
        variables::check(used).map_err(|misspelt| misspelt.to_string())?;
        if used != name && table.contains_key(used) && !VARIABLES.contains(&used) && env::var_os(used).is_none() {
            return Err(format!("one entry cannot use another: write the value of {used} here too"));
        }
    }
    Ok(template)
}
