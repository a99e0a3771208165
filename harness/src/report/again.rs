//! The command that plays one scenario again.

use serde::{Deserialize, Serialize};

/// The words around its id.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Again {
    pub(crate) before: Vec<String>,
    pub(crate) after: Vec<String>,
}

impl Again {
    pub(super) fn command(&self, id: &str) -> String {
        let words = self.before.iter().map(String::as_str).chain([id]).chain(self.after.iter().map(String::as_str));
        // Quoting fails only on a NUL character, which no argument or file name can hold.
        shlex::try_join(words).unwrap_or_default()
    }
}
