//! The values of a subject's `[env]` table: text with `${X}` and `${X:-default}` in it.

use std::str::FromStr;

const MAX_NESTING: usize = 16;

#[derive(Clone, Debug)]
pub(super) struct Template(Vec<Part>);

#[derive(Clone, Debug)]
enum Part {
    Text(String),
    Variable { name: String, default: Option<Template> },
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum TemplateError {
    #[error("write ${{NAME}} or ${{NAME:-default}}, or $${{ for a plain ${{")]
    Malformed,
    #[error("defaults are nested more than {MAX_NESTING} deep")]
    TooDeep,
}

impl FromStr for Template {
    type Err = TemplateError;

    fn from_str(mut text: &str) -> Result<Self, TemplateError> {
        Self::take(&mut text, 0)
    }
}

impl Template {
    /// Reads to the end of the text or, inside a default, up to its closing brace.
    fn take(rest: &mut &str, depth: usize) -> Result<Self, TemplateError> {
        if depth > MAX_NESTING {
            return Err(TemplateError::TooDeep);
        }
        let mut parts = Vec::new();
        let mut text = String::new();
        while let Some(next) = rest.chars().next().filter(|&next| depth == 0 || next != '}') {
            if skip(rest, "$${") {
                text.push_str("${");
            } else if skip(rest, "${") {
                parts.push(Part::Text(std::mem::take(&mut text)));
                parts.push(Self::take_variable(rest, depth)?);
            } else {
                text.push(next);
                *rest = &rest[next.len_utf8()..];
            }
        }
        parts.push(Part::Text(text));
        Ok(Self(parts))
    }

    fn take_variable(rest: &mut &str, depth: usize) -> Result<Part, TemplateError> {
        let end = rest.find(|next: char| !next.is_ascii_alphanumeric() && next != '_').unwrap_or(rest.len());
        let name = rest[..end].to_owned();
        *rest = &rest[end..];
        let default = skip(rest, ":-").then(|| Self::take(rest, depth + 1)).transpose()?;
        if name.is_empty() || !skip(rest, "}") {
            return Err(TemplateError::Malformed);
        }
        Ok(Part::Variable { name, default })
    }

    /// The variables that it uses, those in defaults included.
    pub(super) fn names(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for part in &self.0 {
            if let Part::Variable { name, default } = part {
                names.push(name.as_str());
                names.extend(default.iter().flat_map(Self::names));
            }
        }
        names
    }

    /// `None` if it needs a variable that is unset. As in a shell, a default also stands in for an empty value.
    pub(super) fn expand(&self, look_up: &dyn Fn(&str) -> Option<String>) -> Option<String> {
        let expand = |part: &Part| match part {
            Part::Text(text) => Some(text.clone()),
            Part::Variable { name, default: None } => look_up(name),
            Part::Variable { name, default: Some(default) } => {
                look_up(name).filter(|value| !value.is_empty()).or_else(|| default.expand(look_up))
            }
        };
        self.0.iter().map(expand).collect()
    }
}

fn skip(rest: &mut &str, prefix: &str) -> bool {
    rest.strip_prefix(prefix).map(|after| *rest = after).is_some()
}

#[cfg(test)]
mod tests {
    use super::{Template, TemplateError};

    fn expand(text: &str) -> Result<Option<String>, TemplateError> {
        let look_up = |name: &str| match name {
            "SET" => Some("${é}".to_owned()),
            "EMPTY" => Some(String::new()),
            _ => None,
        };
        Ok(text.parse::<Template>()?.expand(&look_up))
    }

    #[test]
    fn expands_as_a_shell_does() {
        for (text, expected) in [
            ("a${SET}b${EMPTY}", Some("a${é}b")),
            ("${UNSET:-x:y}/${EMPTY:-z}/${SET:-w}/${UNSET:-}", Some("x:y/z/${é}/")),
            ("${UNSET:-${SET}!}", Some("${é}!")),
            ("{\"a\": $SET} pa$$ $${SET}", Some("{\"a\": $SET} pa$$ ${SET}")),
            ("a${UNSET}", None),
            ("${UNSET:-${UNSET}}", None),
        ] {
            assert_eq!(expand(text).unwrap().as_deref(), expected, "{text}");
        }
    }

    #[test]
    fn refuses_what_it_cannot_read() {
        for text in ["${", "${}", "${SET", "${SET:-x", "${SET:x}", "${SET-x}", "${é}"] {
            assert_eq!(expand(text), Err(TemplateError::Malformed), "{text}");
        }
        assert_eq!(expand(&"${A:-".repeat(100_000)), Err(TemplateError::TooDeep));
    }
}
