//! Loads a suite: the built-in scenarios, or a user's file or folder.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::error::Problem;
use crate::{
    input::Source,
    scenario::{self, Scenario},
};

/// The area of a user's scenario that is in no sub-folder.
const DEFAULT_AREA: &str = "custom";

/// The built-in scenario files: each one's path within the suite, and its text.
pub type BuiltIn = [(&'static Path, &'static str)];

pub(crate) fn built_in(files: &BuiltIn) -> Result<Vec<Scenario>, Problem> {
    load(files.iter().map(|&(path, text)| {
        Ok((path.to_owned(), Source { file: format!("built-in {}", path.display()), text: text.to_owned() }))
    }))
}

pub(crate) fn at(root: &Path) -> Result<Vec<Scenario>, Problem> {
    let scenarios = if root.is_dir() {
        let mut files = Vec::new();
        for entry in WalkDir::new(root)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(|own| own.depth() == 0 || !is_hidden(own.path()))
        {
            let path = match entry {
                // An editor's lock is often a link that leads nowhere.
                Err(error) if error.depth() > 0 && error.path().is_some_and(is_hidden) => continue,
                entry => entry?.into_path(),
            };
            if path.is_file() && path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("toml")) {
                files.push(path);
            }
        }
        load(files.iter().map(|path| Ok((path.strip_prefix(root).unwrap_or(path).to_owned(), Source::read(path)?))))?
    } else {
        load([Ok((root.file_name().unwrap_or_default().into(), Source::read(root)?))].into_iter())?
    };
    if scenarios.is_empty() {
        return Err(Problem::NoScenarios(root.to_owned()));
    }
    Ok(scenarios)
}

/// Also what editors keep beside a file that is open.
fn is_hidden(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    [&b"."[..], b"~$", b"#"].iter().any(|start| name.starts_with(start))
}

/// The scenarios of these files, in order of id.
fn load(files: impl Iterator<Item = Result<(PathBuf, Source), Problem>>) -> Result<Vec<Scenario>, Problem> {
    let mut scenarios = Vec::new();
    for file in files {
        let (path, source) = file?;
        let name = path.with_extension("").to_string_lossy().into_owned();
        let name = if name.contains('/') { name } else { format!("{DEFAULT_AREA}/{name}") };
        scenarios.extend(scenario::load(&name, &source)?);
    }
    scenarios.sort_by(|a, b| a.id.cmp(&b.id));
    match scenarios.windows(2).find(|pair| pair[0].id == pair[1].id) {
        Some(pair) => Err(Problem::DuplicateId(pair[0].id.clone())),
        None => Ok(scenarios),
    }
}
