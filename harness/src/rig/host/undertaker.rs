//! Ends a local PostgreSQL. SIGKILL to its group would leave its System V shared memory, and its backends, each of
//! which has a group of its own.

use std::{
    io,
    path::Path,
    process::{Command, Stdio},
};

use crate::rig::reaper::{Chore, quote};

/// SIGQUIT makes the server do both, and then remove its lock file. One that could not has left the number of its
/// shared memory there.
const SCRIPT: &str = r#"tries=0
while kill -s QUIT -- "-$group" && [ -e "$lock" ] && [ $((tries += 1)) -le 300 ]; do sleep 0.02; done
kill -s KILL -- "-$group"
[ ! -e "$lock" ] || sed -n 7p "$lock" | { read -r _ id && ipcrm -m "$id"; }"#;

/// Acts when dropped, or when this process ends.
pub(super) struct Undertaker {
    script: String,
    chore: Chore,
}

impl Undertaker {
    /// The server keeps its files in `data` of this folder.
    pub(super) fn new(group: u32, folder: &Path) -> io::Result<Self> {
        let lock = quote(folder.join("data/postmaster.pid").to_str().ok_or(io::ErrorKind::InvalidFilename)?)?;
        let script = format!("group={group} lock={lock}\n{SCRIPT}");
        Ok(Self { chore: Chore::at_exit(&script)?, script })
    }
}

impl Drop for Undertaker {
    fn drop(&mut self) {
        if Command::new("/bin/sh").args(["-c", &self.script]).stdin(Stdio::null()).output().is_ok() {
            self.chore.cancel();
        }
    }
}
