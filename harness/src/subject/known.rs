//! Reads `known_failing`: the scenarios that are expected to fail, and perhaps by which clauses.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;
use toml::{Spanned, Value};

use super::pattern::Pattern;
use crate::{
    input::{InputError, Source},
    model::{Clause, Several},
};

/// A pattern of scenarios that are expected to fail, alone or with the clauses that they break.
#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "an untagged enum describes the entry, and would read it with poor messages")]
pub(super) enum WrittenEntry {
    Pattern(String),
    Table(Table),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "KnownFailure")]
pub(super) struct Table {
    scenario: String,
    /// Any other clause that breaks there fails the run.
    #[serde(default, alias = "clauses")]
    clause: Several<Clause>,
}

#[derive(Clone, Debug)]
pub(crate) struct KnownFailure {
    pub(crate) pattern: Pattern,
    /// With none, any failure is expected.
    pub(crate) clauses: BTreeSet<Clause>,
    byte: usize,
}

/// The entries keep their place in the file, since they can be checked only once the suite is known.
#[derive(Clone, Debug, Default)]
pub(crate) struct KnownFailing {
    pub(crate) source: Source,
    pub(crate) entries: Vec<KnownFailure>,
}

impl KnownFailing {
    pub(super) fn read(source: &Source, written: &[Spanned<Value>]) -> Result<Self, InputError> {
        let entries = written.iter().map(|entry| {
            let byte = entry.span().start;
            let Table { scenario, clause } = match entry.get_ref().clone() {
                Value::String(scenario) => Table { scenario, clause: Several::default() },
                table @ Value::Table(_) => table.try_into().map_err(|error| source.invalid(byte, error.message()))?,
                _ => return Err(source.invalid(byte, "write a pattern, or { scenario = PATTERN, clause = CLAUSE }")),
            };
            let pattern = Pattern::new(&scenario).map_err(|error| source.invalid(byte, error.to_string()))?;
            Ok(KnownFailure { pattern, clauses: clause.0.into_iter().collect(), byte })
        });
        Ok(Self { source: source.clone(), entries: entries.collect::<Result<_, _>>()? })
    }

    /// A pattern that matches nothing is a typo, or outlived its scenario.
    pub(crate) fn check(&self, ids: &[&str]) -> Result<(), InputError> {
        match self.entries.iter().find(|entry| !ids.iter().any(|id| entry.pattern.matches(id))) {
            Some(KnownFailure { pattern, byte, .. }) => Err(self
                .source
                .invalid(*byte, format!("known failure {pattern} matches no scenario; `ackid list` shows the ids"))),
            None => Ok(()),
        }
    }
}
