//! Which release of a server to run.

use std::ops::RangeInclusive;

use super::{
    error::{Result, StackError},
    tool::{Spec, Tool, setting},
};

impl Tool {
    /// The pinned version, unless its variable names another.
    pub(crate) fn version(self) -> Result<String> {
        let Spec { name, version, version_variable, .. } = self.spec();
        let Some(given) = setting(version_variable) else { return Ok(version.to_owned()) };
        let parts = if self == Self::Postgres { 1..=2 } else { 3..=3 };
        release_number(&given.to_string_lossy(), parts).ok_or_else(|| StackError::Missing {
            name,
            remedy: format!("{version_variable} is {given:?}; write a release such as {version}, or unset it"),
        })
    }

    /// Such as `kafka-4.4.0`.
    pub(crate) fn slug(self) -> Result<String> {
        Ok(format!("{}-{}", self.spec().name.to_lowercase(), self.version()?))
    }
}

/// It becomes part of a path, a command and an image's name.
fn release_number(text: &str, count: RangeInclusive<usize>) -> Option<String> {
    let number = text.trim().trim_start_matches('v');
    let parts: Vec<_> = number.split('.').collect();
    let is_digits = |part: &&str| (1..=5).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit());
    (count.contains(&parts.len()) && parts.iter().all(is_digits)).then(|| number.to_owned())
}

#[cfg(test)]
mod tests {
    use super::release_number;

    #[test]
    fn a_version_is_three_numbers() {
        assert_eq!(release_number(" v2.11.10", 3..=3).as_deref(), Some("2.11.10"));
        for text in ["3.9", "latest", "3.9.1/..", "3..1", "3.9.1.0", "-1.0.0"] {
            assert_eq!(release_number(text, 3..=3), None, "{text}");
        }
    }
}
