//! Patterns over scenario ids, as the command line and `known_failing` take them.

use std::fmt;

use globset::{GlobBuilder, GlobSet};

/// A glob whose `*` crosses `/`. It also matches whatever is under a match, so `kafka/retry` selects an area.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    text: String,
    globs: GlobSet,
}

impl Pattern {
    pub(crate) fn new(text: &str) -> Result<Self, globset::Error> {
        let text = text.trim().trim_end_matches('/');
        let glob = |text: &str| GlobBuilder::new(text).case_insensitive(true).build();
        // Unlike a lone glob's matcher, a set reports a pattern that is too big to compile.
        Ok(Self { globs: GlobSet::new([glob(text)?, glob(&format!("{text}/*"))?])?, text: text.to_owned() })
    }

    pub(crate) fn matches(&self, id: &str) -> bool {
        self.names(id) || self.globs.is_match(id)
    }

    /// Whether it spells out this very id.
    pub(crate) fn names(&self, id: &str) -> bool {
        self.text.eq_ignore_ascii_case(id)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}", self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::Pattern;

    #[test]
    fn stars_cross_slashes_and_prefixes_end_at_one() {
        let matches = |text| Pattern::new(text).unwrap().matches("kafka/retry/cap-of-ten");
        for text in ["*", "*ten", "kafka", "kafka/retry", "Kafka/retry/", "*/retry", "{kafka,nats}/*/cap-*"] {
            assert!(matches(text), "{text}");
        }
        for text in ["", "retry", "kafka/re", "nats/*", "kafka/retry/cap"] {
            assert!(!matches(text), "{text}");
        }
    }
}
