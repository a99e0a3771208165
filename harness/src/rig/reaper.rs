//! Cleans up after this process however it ends, SIGKILL included.
//!
//! One `sh` child reads its script from a pipe that only this process holds. The script sets and unsets numbered
//! chores. When the pipe closes the shell exits, and its exit trap runs the chores that are left, newest first.

use std::{
    fs::Permissions,
    io::{self, Write},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::Path,
    process::{Child, Command, Stdio},
    sync::Mutex,
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::{Pid, getpgid},
};
use tempfile::TempDir;

use crate::sync::lock;

const PROLOGUE: &str = r#"trap '' HUP INT TERM
last=0
sweep() {
  while [ "$last" -gt 0 ]; do eval "chore=\${chore_$last-}"; eval "$chore"; last=$((last - 1)); done
  wait
}
trap sweep EXIT
"#;

struct Reaper {
    shell: Option<Child>,
    last: u64,
}

static REAPER: Mutex<Reaper> = Mutex::new(Reaper { shell: None, last: 0 });

impl Reaper {
    fn tell(&mut self, line: &str) -> io::Result<()> {
        if self.shell.is_none() {
            // Its own group keeps it out of reach of a signal sent to ours.
            let mut command = Command::new("/bin/sh");
            command.process_group(0).current_dir("/");
            self.shell = Some(command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
            self.tell(PROLOGUE)?;
        }
        let script = self.shell.as_mut().and_then(|shell| shell.stdin.as_mut());
        script.ok_or(io::ErrorKind::BrokenPipe)?.write_all(line.as_bytes())
    }
}

/// The text as one shell word.
pub(crate) fn quote(text: &str) -> io::Result<String> {
    shlex::try_quote(text).map(Into::into).map_err(io::Error::other)
}

/// A shell command that runs when this process ends, unless it is cancelled.
#[derive(Debug)]
pub(crate) struct Chore(u64);

impl Chore {
    pub(crate) fn at_exit(command: &str) -> io::Result<Self> {
        let mut reaper = lock(&REAPER);
        reaper.last += 1;
        let id = reaper.last;
        reaper.tell(&format!("chore_{id}={} last={id}\n", quote(command)?))?;
        Ok(Self(id))
    }

    pub(crate) fn cancel(&self) {
        // A shell that is gone runs no chores either.
        let _ = lock(&REAPER).tell(&format!("unset chore_{}\n", self.0));
    }
}

/// Kills a process group when dropped, or when this process ends.
#[derive(Debug)]
pub(crate) struct Guard {
    group: Pid,
    chore: Chore,
}

pub(crate) fn watch_group(process_group: u32) -> io::Result<Guard> {
    // To kill(2), group 0 is our own and group 1 is every process.
    let group = i32::try_from(process_group).ok().filter(|&group| group > 1).ok_or(io::ErrorKind::InvalidInput)?;
    Ok(Guard { group: Pid::from_raw(group), chore: Chore::at_exit(&format!("kill -s KILL -- -{group}"))? })
}

/// Kills every process with this `NAME=value` in its environment, when this process ends.
pub(crate) fn watch_mark(mark: &str) -> io::Result<Chore> {
    let bearers = if cfg!(target_os = "linux") {
        r#"grep -lsF -- "$mark" /proc/[0-9]*/environ | cut -d / -f 3"#
    } else {
        r#"ps -AEww -o pid= -o command= | while read -r id rest; do case $rest in (*"$mark"*) echo "$id"; esac; done"#
    };
    Chore::at_exit(&format!("mark={}; kill -s KILL $({bearers})", quote(mark)?))
}

impl Guard {
    pub(crate) fn holds(&self, process: Pid) -> bool {
        getpgid(Some(process)) == Ok(self.group)
    }

    /// Signals whatever is left of the group.
    pub(crate) fn signal(&self, signal: Signal) {
        let _ = killpg(self.group, signal);
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.signal(Signal::SIGKILL);
        self.chore.cancel();
    }
}

/// A private temporary folder, removed when dropped or when this process ends.
#[derive(Debug)]
pub(crate) struct Folder {
    folder: TempDir,
    chore: Chore,
}

impl Folder {
    pub(crate) fn new() -> io::Result<Self> {
        Self::inside(&std::env::temp_dir())
    }

    pub(crate) fn inside(parent: &Path) -> io::Result<Self> {
        let private = Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("ackid-").permissions(private).tempdir_in(parent)?;
        let path = quote(folder.path().to_str().ok_or(io::ErrorKind::InvalidFilename)?)?;
        // A server that was killed a moment ago may still complete one write.
        let chore = Chore::at_exit(&format!("rm -rf {path} || {{ sleep 1; rm -rf {path}; }}"))?;
        Ok(Self { folder, chore })
    }

    pub(crate) fn path(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if std::fs::remove_dir_all(self.path()).is_ok() {
            self.chore.cancel();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{
        env,
        io::{BufRead, BufReader, Read},
        time::{Duration, Instant},
    };

    use super::*;

    const VICTIM: &str = "ACKID_TEST_REAPER_VICTIM";

    /// The test runs itself as the victim, whose `sleep` holds the victim's stdout open for as long as it lives.
    #[test]
    fn sigkill_leaves_no_process_and_no_folder() {
        if env::var_os(VICTIM).is_some() {
            let folder = Folder::new().unwrap();
            let mut sleeper = Command::new("sleep").arg("120").process_group(0).spawn().unwrap();
            let _guard = watch_group(sleeper.id()).unwrap();
            println!("\nholding {}", folder.path().display());
            sleeper.wait().unwrap();
            return;
        }
        let awkward = TempDir::with_prefix("it's $(awkward) ").unwrap();
        let mut victim = Command::new(env::current_exe().unwrap())
            .args(["--exact", "rig::reaper::tests::sigkill_leaves_no_process_and_no_folder", "--nocapture"])
            .env(VICTIM, "1")
            .env("TMPDIR", awkward.path())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut output = BufReader::new(victim.stdout.take().unwrap());
        let folder = (&mut output).lines().find_map(|line| Some(line.ok()?.strip_prefix("holding ")?.to_owned()));
        let folder = folder.unwrap();
        assert!(Path::new(&folder).exists());

        victim.kill().unwrap();
        victim.wait().unwrap();
        let deadline = Instant::now() + Duration::from_secs(100);
        output.read_to_end(&mut Vec::new()).unwrap();
        assert!(Instant::now() < deadline, "the process ran to its own end");
        while Path::new(&folder).exists() {
            assert!(Instant::now() < deadline, "the folder stayed");
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}
