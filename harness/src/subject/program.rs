//! Finds a subject's program before any broker starts.

use std::{
    env,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

#[derive(Debug, thiserror::Error)]
pub(super) enum ProgramError {
    #[error("the command is empty: write the program, then each argument, as in [\"python3\", \"consumer.py\"]")]
    Empty,
    #[error("the command {0:?} is not executable: run `chmod +x` on it, or put its interpreter before it")]
    NotExecutable(PathBuf),
    #[error(
        "the command {program:?} was not found, in {folder:?} or on PATH: build or install it, \
         and write each argument as a string of its own"
    )]
    Missing { program: OsString, folder: PathBuf },
}

/// A name with a slash is relative to `folder`. A bare name is looked for on `path`, then in `folder`;
/// under `cargo test`, a binary of the package under test comes before both.
///
/// Links are not followed: a Python virtual environment is known by the link's own place.
pub(super) fn find(program: &OsStr, folder: &Path, path: Option<OsString>) -> Result<PathBuf, ProgramError> {
    if program.is_empty() {
        return Err(ProgramError::Empty);
    }
    let searched = env::split_paths(&path.unwrap_or_default()).map(|entry| folder.join(entry)).collect::<Vec<_>>();
    let is_bare = !program.as_encoded_bytes().contains(&b'/');
    let on_path = searched.iter().filter(|_| is_bare).map(|entry| entry.join(program));
    let beside = folder.join(program);
    let built = env::var_os(format!("CARGO_BIN_EXE_{}", program.display())).map(PathBuf::from);
    built
        .into_iter()
        .chain(on_path)
        .chain([beside.clone()])
        .find(|candidate| which::which(candidate).is_ok())
        .ok_or_else(|| {
            if beside.is_file() {
                ProgramError::NotExecutable(beside)
            } else {
                ProgramError::Missing { program: program.to_owned(), folder: folder.to_owned() }
            }
        })
}
