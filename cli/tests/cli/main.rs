//! Tests the `ackid` program as a user runs it.

mod bad_input;
mod runs;
mod selection;

use std::{
    fs,
    path::PathBuf,
    process::{Command, Output},
};

use serde_json::Value;
use tempfile::TempDir;

const ACKID: &str = env!("CARGO_BIN_EXE_ackid");

/// An empty folder to work in, whose name needs quoting.
struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        Self(TempDir::with_prefix("ackid café ").unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// `subject.toml`, for the reference consumer on NATS, with these lines added.
    fn write_subject(&self, more: &str) {
        let head = format!("name = 'mine'\ncommand = [{ACKID:?}, 'reference-consumer']\nbrokers = ['nats']\n");
        self.write("subject.toml", head + more);
    }

    fn report(&self) -> Value {
        serde_json::from_str(&self.read("out/report.json")).unwrap()
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(ACKID);
        command.args(arguments.split_whitespace()).current_dir(self.0.path()).env_remove("CLICOLOR_FORCE");
        command
    }

    #[track_caller]
    fn ackid(&self, arguments: &str, code: i32) -> Said {
        Said::with_code(self.command(arguments).output().unwrap(), code)
    }
}

struct Said {
    out: String,
    err: String,
}

impl Said {
    #[track_caller]
    fn with_code(output: Output, code: i32) -> Self {
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(code), "{out}{err}");
        Self { out, err }
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
