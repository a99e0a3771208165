//! `ackid init`: copies a template into the current folder.

use std::{fs, io, path::Path};

use clap::ValueEnum;

const RUN: &str = "ackid run --subject subject.toml";
/// A project that has these already keeps its own.
const DISPENSABLE: [&str; 2] = [".gitignore", "README.md"];

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Language {
    Python,
    Go,
    Java,
    Node,
    Rust,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum InitError {
    #[error("{0} exists already, so nothing was written; run `ackid init` in an empty folder")]
    InTheWay(&'static str),
    #[error("{file} cannot be written: {cause}; no file was left, so mend that and run `ackid init` again")]
    Unwritable { file: &'static str, cause: io::Error },
}

struct Template {
    build: &'static str,
    /// Each file's path and text.
    files: &'static [(&'static str, &'static str)],
}

macro_rules! files {
    ($folder:literal: $($file:literal),*) => {
        &[$(($file, include_str!(concat!("../templates/", $folder, "/", $file)))),*]
    };
}

impl Language {
    fn template(self) -> Template {
        match self {
            Self::Python => Template {
                build: "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt",
                files: files!("python": "subject.toml", "main.py", "settings.py", "handler.py", "kafka_consumer.py",
                    "nats_consumer.py", "requirements.txt", "requirements-lint.txt", "pyproject.toml", "README.md",
                    ".gitignore"),
            },
            Self::Go => Template {
                build: "go build -o consumer .",
                files: files!("go": "subject.toml", "main.go", "settings.go", "handler.go", "client.go", "consumer.go",
                    "record.go", "retry.go", "wait.go", "go.mod", "go.sum", "README.md", ".gitignore"),
            },
            Self::Java => Template {
                build: "mvn -q package",
                files: files!("java": "subject.toml", "pom.xml", "jvm.options", "src/main/java/consumer/Main.java",
                    "src/main/java/consumer/Settings.java", "src/main/java/consumer/Handler.java",
                    "src/main/java/consumer/ClientProperties.java", "src/main/java/consumer/PollLoop.java",
                    "src/main/java/consumer/DeadLetters.java", "README.md", ".gitignore"),
            },
            Self::Node => Template {
                build: "npm ci",
                files: files!("node": "subject.toml", "main.js", "settings.js", "handler.js", "broker.js", "delivery.js",
                    "dead-letters.js", "persist.js", "package.json", "package-lock.json", "eslint.config.js",
                    "tsconfig.json", "README.md", ".gitignore"),
            },
            Self::Rust => Template {
                build: "cargo build --target-dir target",
                files: files!("rust": "subject.toml", "Cargo.toml.in", "src/main.rs", ".gitignore"),
            },
        }
    }
}

/// Returns what to tell the user. It overwrites nothing.
pub(crate) fn write(language: Language) -> Result<String, InitError> {
    let Template { build, files } = language.template();
    let exists = |file: &str| Path::new(file).symlink_metadata().is_ok();
    // `cargo package` would leave out a folder that has a Cargo.toml.
    let files = files.iter().map(|&(file, text)| (file.trim_end_matches(".in"), text));
    let files: Vec<_> = files.filter(|(file, _)| !(DISPENSABLE.contains(file) && exists(file))).collect();
    if let Some((file, _)) = files.iter().find(|(file, _)| exists(file)) {
        return Err(InitError::InTheWay(file));
    }
    let mut folders = files.iter().flat_map(|(file, _)| file.match_indices('/').map(|(end, _)| &file[..end]));
    if let Some(taken) = folders.find(|folder| exists(folder) && !Path::new(folder).is_dir()) {
        return Err(InitError::InTheWay(taken));
    }
    for &(file, text) in &files {
        let folder = Path::new(file).parent().map_or(Ok(()), fs::create_dir_all);
        if let Err(cause) = folder.and_then(|()| fs::write(file, text)) {
            // None was there before, and those that are would stand in the way of the next try.
            files.iter().for_each(|(file, _)| _ = fs::remove_file(file));
            return Err(InitError::Unwritable { file, cause });
        }
    }
    let names: Vec<_> = files.iter().map(|(file, _)| *file).collect();
    Ok(format!("Wrote {}.\n\nNext:\n  {build} && {RUN}\n", names.join(", ")))
}
