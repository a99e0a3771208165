//! A run that a test acts on while it lasts. Its scenarios stop at a gate until the test opens it.

use std::{
    fs::{self, File},
    process::{Child, Command},
    thread,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::{Desk, RUN};

/// Steps that handle one message, wait at the gate, and handle another.
pub(crate) const GATED: &str =
    "{ publish = 'a' }, { await = 'settled' }, { await = 'output', text = 'gate open' }, { publish = 'b' }";
/// The end of a subject's script: the reference consumer, and beside it a child that tells when the gate is open.
pub(crate) const CONSUME: &str = r#"(until [ -e gate ]; do sleep 0.1; done; echo gate open) & exec "$@""#;
pub(crate) const PATIENT: &str = "timeouts = { startup = '10m', recovery = '10m', settle = '10m' }\n";

pub(crate) struct Live<'a> {
    desk: &'a Desk,
    run: Child,
}

impl<'a> Live<'a> {
    /// On the local backend, where the servers are children of the run, with `tmp` for its temporary files.
    pub(crate) fn start(desk: &'a Desk, arguments: &str) -> Self {
        Self::of(desk, &format!("{RUN} {arguments}"))
    }

    /// The same, for any command.
    pub(crate) fn of(desk: &'a Desk, arguments: &str) -> Self {
        fs::create_dir(desk.path("tmp")).unwrap();
        let said = File::create(desk.path("said")).unwrap();
        let mut command = desk.command(&format!("{arguments} --backend local"));
        command.env("TMPDIR", desk.path("tmp")).stdout(said.try_clone().unwrap()).stderr(said);
        Self { desk, run: command.spawn().unwrap() }
    }

    #[track_caller]
    pub(crate) fn wait_until(&mut self, holds: impl Fn() -> bool) {
        eventually(|| holds() || self.run.try_wait().unwrap().is_some());
        assert!(holds(), "the run ended first:\n{}", self.desk.read("said"));
    }

    /// Waits until the scenario in this folder of the run has sent its first ack.
    #[track_caller]
    pub(crate) fn wait_at_gate(&mut self, folder: &str) {
        let history = self.desk.path(&format!("out/{folder}/history.jsonl"));
        self.wait_until(|| fs::read_to_string(&history).is_ok_and(|events| events.contains("settlement-sent")));
    }

    pub(crate) fn open_gate(&self) {
        self.desk.write("gate", "");
    }

    fn id(&self) -> Pid {
        Pid::from_raw(self.run.id().try_into().unwrap())
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill(self.id(), signal).unwrap();
    }

    /// The processes that the run has started, and theirs, each with its program's path.
    pub(crate) fn descendants(&self) -> Vec<(Pid, String)> {
        let table = ps(&["-A", "-o", "pid=,ppid=,args="]);
        let rows = table.lines().map(|row| row.split_whitespace().collect::<Vec<_>>());
        let pid = |text: &str| Pid::from_raw(text.parse().unwrap());
        let rows: Vec<_> = rows.map(|row| (pid(row[0]), pid(row[1]), row[2].to_owned())).collect();
        let (mut found, mut parents) = (Vec::new(), vec![self.id()]);
        while let Some(next) = parents.pop() {
            for (child, _, name) in rows.iter().filter(|(_, parent, _)| *parent == next) {
                found.push((*child, name.clone()));
                parents.push(*child);
            }
        }
        found
    }

    /// Kills one of the run's servers.
    pub(crate) fn kill_server(&self, program: &str) {
        let all = self.descendants();
        let server = all.iter().find(|(_, name)| name.contains(program)).unwrap_or_else(|| panic!("{all:?}")).0;
        kill(server, Signal::SIGKILL).unwrap();
        eventually(|| is_gone(server));
    }

    pub(crate) fn resident_mebibytes(&self) -> u64 {
        ps(&["-o", "rss=", "-p", &self.id().to_string()]).trim().parse::<u64>().unwrap() >> 10
    }

    /// What it printed. A run that was killed has no code.
    #[track_caller]
    pub(crate) fn end(mut self, code: Option<i32>) -> String {
        let (status, said) = (self.run.wait().unwrap(), self.desk.read("said"));
        assert_eq!(status.code(), code, "{said}");
        said
    }
}

impl Drop for Live<'_> {
    fn drop(&mut self) {
        let _ = self.run.kill();
        let _ = self.run.wait();
    }
}

#[track_caller]
pub(crate) fn eventually(mut holds: impl FnMut() -> bool) {
    // A first run builds its servers.
    let deadline = Instant::now() + Duration::from_secs(500);
    while !holds() {
        assert!(Instant::now() < deadline, "waited in vain");
        thread::sleep(Duration::from_millis(20));
    }
}

/// A zombie counts: in a container, nothing may be there to reap it.
pub(crate) fn is_gone(process: Pid) -> bool {
    matches!(ps(&["-o", "stat=", "-p", &process.to_string()]).trim().chars().next(), None | Some('Z'))
}

fn ps(arguments: &[&str]) -> String {
    String::from_utf8_lossy(&Command::new("ps").args(arguments).output().expect("these tests need ps").stdout).into()
}
