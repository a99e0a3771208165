//! Reads the TOML files that users write, and says where they are wrong.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use schemars::{JsonSchema, schema_for};
use serde::de::DeserializeOwned;

const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub(crate) enum InputError {
    #[error("{file}: does not exist; check the path")]
    Missing { file: String },
    #[error("{file}: is not UTF-8 text; save it as UTF-8")]
    NotText { file: String },
    #[error("{file}: cannot be read: {cause}")]
    Unreadable { file: String, cause: io::Error },
    #[error("{file}: is over the limit of 1 MiB; check that it is the right file, or split it")]
    TooLarge { file: String },
    #[error("{file}:{line}: {cause}\n  {line} | {text}")]
    Invalid { file: String, line: usize, text: String, cause: String },
}

/// A file's text, and its name for messages.
#[derive(Clone, Debug, Default)]
pub(crate) struct Source {
    pub(crate) file: String,
    pub(crate) text: String,
}

impl Source {
    pub(crate) fn read(path: &Path) -> Result<Self, InputError> {
        let file = path.display().to_string();
        let mut bytes = Vec::new();
        match File::open(path).and_then(|opened| opened.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
            Ok(size) if size as u64 > MAX_FILE_BYTES => Err(InputError::TooLarge { file }),
            Ok(_) => match String::from_utf8(bytes) {
                Ok(text) => Ok(Self { file, text }),
                Err(_) => Err(InputError::NotText { file }),
            },
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Err(InputError::Missing { file }),
            Err(cause) => Err(InputError::Unreadable { file, cause }),
        }
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self) -> Result<T, InputError> {
        toml::from_str(&self.text)
            .map_err(|error| self.invalid(error.span().map_or(0, |span| span.start), error.message().trim_end()))
    }

    /// As `parse`, for the type of the whole file. TOML puts a key that follows a table's heading into that table.
    pub(crate) fn parse_whole<T: DeserializeOwned + JsonSchema>(&self) -> Result<T, InputError> {
        self.parse().map_err(|error| {
            let InputError::Invalid { file, line, text, cause } = error else { return error };
            let key = text.split('=').next().unwrap_or_default().split('.').next().unwrap_or_default().trim();
            let is_top_level = schema_for!(T).as_value()["properties"].get(key).is_some();
            let is_at_the_top = self.parse::<toml::Table>().map_or(true, |top| top.contains_key(key));
            let cause = match is_top_level && (!is_at_the_top || cause.starts_with(&format!("unknown field `{key}`"))) {
                true => format!(
                    "`{key}` is a key of the file itself, and here it is part of a table: move it above the first table"
                ),
                false => cause,
            };
            InputError::Invalid { file, line, text, cause }
        })
    }

    /// An error about the line that holds this byte, as `toml::Spanned` gives it.
    pub(crate) fn invalid(&self, byte: usize, cause: impl Into<String>) -> InputError {
        let line = self.text.bytes().take(byte).filter(|&byte| byte == b'\n').count();
        let text = self.text.lines().nth(line).unwrap_or_default().trim().chars().take(200).collect();
        InputError::Invalid { file: self.file.clone(), line: line + 1, text, cause: cause.into() }
    }
}
