//! Makes text fit to be shown.

use std::collections::BTreeSet;

use crate::model::Clause;

pub(super) fn clause_ids(clauses: &BTreeSet<Clause>) -> String {
    clauses.iter().map(|clause| clause.id()).collect::<Vec<_>>().join(", ")
}

/// Such as `1 step` and `2 steps`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Spells out what would steer a terminal, reorder a line or be illegal in XML. Tabs and line feeds stay.
pub(crate) fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\t' | '\n' => escaped.push(character),
            '\0'..='\x1f'
            | '\x7f'..='\u{9f}'
            | '\u{2028}'..='\u{202e}'
            | '\u{2066}'..='\u{2069}'
            | '\u{fffe}'
            | '\u{ffff}' => escaped.extend(character.escape_default()),
            _ => escaped.push(character),
        }
    }
    escaped
}

pub(super) fn one_line(text: &str) -> String {
    escape(text).replace('\n', "\\n")
}

/// Every line is indented, so that none of a subject's can pass for a verdict.
pub(super) fn indented(depth: usize, text: &str) -> String {
    text.lines().map(|line| format!("{:depth$}{}\n", "", escape(line))).collect()
}

/// Leaves only the punctuation that means nothing to Markdown in the middle of a line.
pub(super) fn literal(text: &str) -> String {
    // A colon begins a link or an emoji only where a slash or a letter follows.
    let is_markup = |letter: char, next: Option<char>| match letter {
        ':' => next.is_some_and(|next| next != ' ' && !next.is_ascii_digit()),
        _ => letter.is_ascii_punctuation() && !".,-()/".contains(letter),
    };
    let pairs = text.chars().zip(text.chars().skip(1).map(Some).chain([None]));
    pairs.flat_map(|(letter, next)| is_markup(letter, next).then_some('\\').into_iter().chain([letter])).collect()
}
