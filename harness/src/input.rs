//! Reads the TOML files that users write, and says where they are wrong.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use serde::de::DeserializeOwned;

const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub(crate) enum InputError {
    #[error("{file}: cannot be read as UTF-8 text: {cause}")]
    Unreadable { file: String, cause: io::Error },
    #[error("{file}: is over the limit of 1 MiB; check that it is the right file, or split it")]
    TooLarge { file: String },
    #[error("{file}:{line}: {cause}\n  {line} | {text}")]
    Invalid { file: String, line: usize, text: String, cause: String },
}

/// A file's text, and its name for messages.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    pub(crate) file: String,
    pub(crate) text: String,
}

impl Source {
    pub(crate) fn read(path: &Path) -> Result<Self, InputError> {
        let file = path.display().to_string();
        let mut text = String::new();
        match File::open(path).and_then(|opened| opened.take(MAX_FILE_BYTES + 1).read_to_string(&mut text)) {
            Ok(size) if size as u64 > MAX_FILE_BYTES => Err(InputError::TooLarge { file }),
            Ok(_) => Ok(Self { file, text }),
            Err(cause) => Err(InputError::Unreadable { file, cause }),
        }
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self) -> Result<T, InputError> {
        toml::from_str(&self.text)
            .map_err(|error| self.invalid(error.span().map_or(0, |span| span.start), error.message().trim_end()))
    }

    /// An error about the line that holds this byte, as `toml::Spanned` gives it.
    pub(crate) fn invalid(&self, byte: usize, cause: impl Into<String>) -> InputError {
        let line = self.text.bytes().take(byte).filter(|&byte| byte == b'\n').count();
        let text = self.text.lines().nth(line).unwrap_or_default().trim().chars().take(200).collect();
        InputError::Invalid { file: self.file.clone(), line: line + 1, text, cause: cause.into() }
    }
}
