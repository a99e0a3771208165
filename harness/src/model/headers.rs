//! The names of the headers that carry a message's id and context.

use hyper::header::HeaderName;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::content::ID_HEADER;

/// What the headers are called, on a message and on the handler's request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct HeaderNames {
    pub(crate) id: String,
    pub(crate) tenant: String,
    pub(crate) user: String,
    /// Its value is a W3C `traceparent`.
    pub(crate) trace: String,
}

impl Default for HeaderNames {
    fn default() -> Self {
        let [id, tenant, user, trace] = [ID_HEADER, "tenant-id", "user-id", "traceparent"].map(str::to_owned);
        Self { id, tenant, user, trace }
    }
}

impl HeaderNames {
    pub(crate) fn check(&self) -> Result<(), String> {
        let names = [&self.id, &self.tenant, &self.user, &self.trace];
        for (index, name) in names.into_iter().enumerate() {
            if name.len() > 200 || name.parse::<HeaderName>().is_err() {
                return Err(format!(
                    "{name:?} cannot name an HTTP header: write up to 200 letters, digits, `-` or `_`"
                ));
            }
            let taken = names[..index].iter().any(|earlier| earlier.eq_ignore_ascii_case(name));
            if taken || index > 0 && name.eq_ignore_ascii_case(ID_HEADER) {
                return Err(format!("two headers are called {name:?}: give each a name of its own"));
            }
        }
        Ok(())
    }
}

/// Such a header instructs the broker, and would do so again on a copy of its message.
pub(crate) fn is_the_brokers_own(name: &str) -> bool {
    name.to_ascii_lowercase().starts_with("nats-")
}

/// The span id beside it may change, since a consumer may open a span of its own.
pub(crate) fn trace_id(traceparent: &str) -> &str {
    traceparent.split('-').nth(1).unwrap_or(traceparent)
}
