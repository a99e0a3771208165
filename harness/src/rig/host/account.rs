//! The user that runs a server which refuses to run as root.

use std::{
    env,
    os::unix::{fs::chown, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
};

use nix::unistd::{User, geteuid};

use crate::rig::{
    error::{Context, Result, StackError},
    reaper::Folder,
};

/// `postgres` is not among them, since it owns the machine's real databases.
const NAMES: [&str; 2] = ["nobody", "daemon"];

#[derive(Clone)]
pub(super) struct Account(User);

impl Account {
    /// `None` unless this process is root.
    pub(super) fn in_place_of_root() -> Result<Option<Self>> {
        if !geteuid().is_root() {
            return Ok(None);
        }
        let user = NAMES.into_iter().find_map(|name| User::from_name(name).ok()?);
        let remedy = "PostgreSQL does not run as root; add a user `nobody`, or run Ackid as another user".into();
        user.map(|user| Some(Self(user))).ok_or(StackError::Missing { name: "an unprivileged user", remedy })
    }

    pub(super) fn name(&self) -> &str {
        &self.0.name
    }

    pub(super) fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.uid(self.0.uid.as_raw()).gid(self.0.gid.as_raw()).current_dir("/");
        command
    }

    /// A folder of its own. Root's `TMPDIR` may be closed to it.
    pub(super) fn folder(&self) -> Result<Folder> {
        const ACTION: &str = "create a server's temporary folder";
        let parents = [env::temp_dir(), "/tmp".into(), "/var/tmp".into()];
        let parent = parents.into_iter().filter_map(|parent| parent.canonicalize().ok()).find(|it| self.can_enter(it));
        let closed = || format!("the user {} can enter neither TMPDIR nor /tmp; open one of them to it", self.name());
        let parent: PathBuf = parent.ok_or_else(|| StackError::failed(ACTION, closed()))?;
        let folder = Folder::inside(&parent).to(ACTION)?;
        self.give(folder.path())?;
        Ok(folder)
    }

    pub(super) fn give(&self, path: &Path) -> Result<()> {
        chown(path, Some(self.0.uid.as_raw()), Some(self.0.gid.as_raw())).to("hand a file to an unprivileged user")
    }

    /// Tries it, since modes do not tell of access lists.
    fn can_enter(&self, folder: &Path) -> bool {
        let mut shell = self.command("/bin/sh".as_ref());
        shell.args(["-c", r#"test -x "$0""#]).arg(folder).status().is_ok_and(|status| status.success())
    }
}
