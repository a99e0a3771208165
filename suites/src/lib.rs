//! Ackid's built-in scenarios, and the reference consumer as a subject.
//!
//! This crate serves the `ackid` crate, and its items may change in any release.

pub mod reference;

use std::path::Path;

use include_dir::{Dir, include_dir};

static SCENARIOS: Dir<'static> = include_dir!("$CARGO_MANIFEST_DIR/scenarios");

/// Every scenario file: its path, `AREA/NAME.toml`, and its text.
pub fn scenarios() -> Vec<(&'static Path, &'static str)> {
    let files = SCENARIOS.dirs().flat_map(Dir::files);
    let files = files.filter(|file| file.path().extension().is_some_and(|ending| ending == "toml"));
    files.map(|file| (file.path(), file.contents_utf8().expect("the built-in scenarios are UTF-8"))).collect()
}
