//! Whether a subject speaks TLS.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase", try_from = "toml::Value")]
#[schemars(!try_from)]
pub(crate) enum Tls {
    /// It uses TLS when `ACKID_TLS_CA` is set.
    Supported,
    /// It always does, so every scenario runs with TLS.
    Required,
}

impl TryFrom<toml::Value> for Tls {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        match value.as_str().map(|word| word.trim().to_ascii_lowercase()).as_deref() {
            Some("supported") => Ok(Self::Supported),
            Some("required") => Ok(Self::Required),
            _ => Err("write \"supported\" or \"required\", or leave `tls` out for a consumer without TLS"),
        }
    }
}
