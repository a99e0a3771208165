//! Tests the `ackid` program as a user runs it.

mod bad_input;
mod bench;
mod cluster;
mod deployed;
mod downstreams;
mod engines;
mod explore;
mod first_use;
mod learning;
mod live;
mod misfits;
mod pages;
mod rig_faults;
mod runs;
mod selection;
mod subject_faults;
mod team;
mod tls;
mod user_files;
mod wrappers;

use std::{
    fs,
    path::PathBuf,
    process::{Command, Output},
};

use serde_json::Value;
use tempfile::TempDir;

const ACKID: &str = env!("CARGO_BIN_EXE_ackid");
/// Begins a script whose rest is not to happen in the survey.
const AFTER_THE_SURVEY: &str = r#"[ -e surveyed ] || { touch surveyed; exec "$@"; }; "#;
const RUN: &str = "run --scenarios suite --subject subject.toml --out out";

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

    /// `subject.toml`, for a shell script whose arguments are the reference consumer's command.
    fn write_script(&self, script: &str, more: &str) {
        self.write("subject.sh", script);
        self.write_subject(more);
        self.write("subject.toml", self.read("subject.toml").replace("command = [", "command = ['sh', 'subject.sh', "));
    }

    /// Its source is named after it. No lease runs out in it, however busy the machine is.
    fn write_scenario(&self, name: &str, steps: &str, more: &str) {
        let head = format!("about = 'a'\nsource = '{name}'\npolicy.ack_wait_ms = 600_000\nsteps = [{steps}]\n");
        self.write(&format!("suite/{name}.toml"), head + more);
    }

    fn verdicts(&self) -> Vec<String> {
        let report = self.report();
        let scenarios = report["scenarios"].as_array().unwrap().iter();
        scenarios.map(|one| format!("{} {}", one["id"].as_str().unwrap(), one["verdict"].as_str().unwrap())).collect()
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
