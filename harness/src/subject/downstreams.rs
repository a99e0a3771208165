//! The tables `[postgres]`, `[output]` and `[store]`: where a service that calls no handler leaves its work.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{invocation::Invocation, names};
use crate::{
    input::Source,
    model::{Claim, Claims, Downstream},
};

/// PostgreSQL cuts a longer name short.
const MAX_IDENTIFIER_BYTES: usize = 63;

#[derive(Clone, Debug, Default)]
pub(crate) struct Downstreams {
    pub(crate) postgres: Option<Postgres>,
    pub(crate) output: Option<Output>,
    pub(crate) store: Option<Store>,
}

impl Downstreams {
    pub(crate) fn claims(&self) -> Claims {
        let all = [
            (Downstream::Postgres, self.postgres.as_ref().map(|own| own.once)),
            (Downstream::Store, self.store.as_ref().map(|_| false)),
            (Downstream::Output, self.output.as_ref().map(|own| own.once)),
        ];
        Claims(all.into_iter().filter_map(|(downstream, once)| Some(Claim { downstream, once: once? })).collect())
    }
}

/// The consumer writes to PostgreSQL, at ACKID_POSTGRES_URL.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct PostgresTable {
    /// A file of SQL to run in each fresh database. Leave it out if the consumer migrates by itself.
    schema: Option<PathBuf>,
    /// A message is handled when this table has a committed row for it. `SCHEMA.TABLE` names a schema too.
    table: String,
    /// The column that holds the message's id.
    column: String,
    /// Claims exactly one row for each message.
    #[serde(default)]
    once: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Postgres {
    pub(crate) schema: Option<Source>,
    pub(crate) table: String,
    pub(crate) column: String,
    once: bool,
}

impl PostgresTable {
    pub(super) fn read(self, folder: &Path) -> Result<Postgres, String> {
        let (table, column) = (self.table.trim().to_owned(), self.column.trim().to_owned());
        let is_legal = |name: &str| (1..=MAX_IDENTIFIER_BYTES).contains(&name.len()) && !name.contains('\0');
        if let Some(name) = table.splitn(2, '.').chain([&*column]).find(|name| !is_legal(name)) {
            return Err(format!("{name:?} is not a name in PostgreSQL: write from 1 to 63 bytes, without quotes"));
        }
        let schema = self.schema.map(|file| Source::read(&folder.join(file))).transpose();
        let schema = schema.map_err(|error| format!("{error}; `schema` is relative to this file"))?;
        Ok(Postgres { schema, table, column, once: self.once })
    }
}

/// The consumer publishes a record for each message, to ACKID_OUTPUT.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Output {
    /// The topic or NATS subject, if the consumer has it built in.
    pub(crate) name: Option<String>,
    /// Claims exactly one record for each message.
    #[serde(default)]
    once: bool,
}

impl Output {
    pub(super) fn checked(self, fixed: &names::FixedNames, on_nats: bool) -> Result<Self, String> {
        self.name.iter().try_for_each(|name| fixed.check_output(name, on_nats))?;
        Ok(self)
    }
}

/// The consumer writes to any other store, at ACKID_STORE_ADDRESS.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct StoreTable {
    /// `HOST:PORT` of the store, which must be running.
    address: String,
    /// A command that prints what is stored. Ackid looks for the ids in that.
    #[schemars(with = "Vec<String>")]
    list: toml::Spanned<Vec<String>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Store {
    pub(crate) address: String,
    pub(crate) list: Invocation,
}

impl StoreTable {
    pub(super) fn list(&self) -> &toml::Spanned<Vec<String>> {
        &self.list
    }

    pub(super) fn read(self, list: Invocation) -> Result<Store, String> {
        let address = self.address.trim().to_owned();
        let is_legal = |(host, port): (&str, &str)| {
            !host.is_empty() && !host.contains(['/', '@']) && port.parse::<std::num::NonZeroU16>().is_ok()
        };
        match address.rsplit_once(':').is_some_and(is_legal) {
            true => Ok(Store { address, list }),
            false => {
                Err("`address` is not HOST:PORT: write it like \"127.0.0.1:6379\", with no scheme or login".into())
            }
        }
    }
}
