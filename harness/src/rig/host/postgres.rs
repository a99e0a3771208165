//! Finds a PostgreSQL that is installed on this machine.

use std::{
    cmp::Reverse,
    env, fmt,
    fs::{self, File},
    io::ErrorKind,
    path::{Path, PathBuf},
};

use tokio::process::Command;

use super::{account::Account, launch::CONFIG_FILE};
use crate::rig::{
    error::{Context, REQUEST, Result, StackError, within},
    reaper::Folder,
    tool::{Tool, setting},
};

/// The first with `DROP DATABASE WITH (FORCE)` and `pg_current_xact_id`.
const OLDEST: u32 = 13;

/// Where packages keep releases side by side, off the path: a folder, and how the name of each release begins.
const SHELVES: [(&str, &str); 6] = [
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql-"),
    ("/opt/homebrew/opt", "postgresql"),
    ("/usr/local/opt", "postgresql"),
    ("/home/linuxbrew/.linuxbrew/opt", "postgresql"),
    ("/Applications/Postgres.app/Contents/Versions", ""),
];

pub(crate) struct Installation {
    bin: PathBuf,
    version: String,
    account: Option<Account>,
}

impl Installation {
    pub(crate) async fn find() -> Result<Self> {
        let spec = Tool::Postgres.spec();
        let (variable, missing) = (spec.path_variable, |remedy| StackError::Missing { name: spec.name, remedy });
        let account = Account::in_place_of_root()?;
        if let Some(given) = setting(variable) {
            let found = Self::at(given.as_ref(), account).await;
            return found.map_err(|flaw| missing(format!("{variable} is {given:?}, {flaw}; correct it or unset it")));
        }
        let wanted = setting(spec.version_variable).map(|_| Tool::Postgres.version()).transpose()?;
        let mut passed_over = String::new();
        for bin in candidates() {
            let flaw = match (Self::at(&bin, account.clone()).await, &wanted) {
                (Ok(found), Some(wanted)) if major(&found.version) != major(wanted) => {
                    format!("which has {} where {} is {wanted}", found.version, spec.version_variable)
                }
                (Ok(found), _) => return Ok(found),
                (Err(flaw), _) => flaw,
            };
            passed_over += &format!(". Ackid passed over {}, {flaw}", bin.display());
        }
        Err(missing(format!(
            "install version {OLDEST} or later (`postgresql` of Debian, conda-forge or Homebrew), or point {variable} \
             at the folder that holds its `initdb`, or start Docker or Podman{passed_over}"
        )))
    }

    /// The error continues a sentence about the folder.
    async fn at(bin: &Path, account: Option<Account>) -> std::result::Result<Self, String> {
        let bin = bin.canonicalize().ok().filter(|bin| holds_a_server(bin));
        let bin = bin.ok_or("which is not a folder with `initdb` and `postgres`")?;
        let mut command = command(&bin.join("postgres"), account.as_ref());
        let ask = async { Ok(command.arg("--version").kill_on_drop(true).output().await) };
        let output = match (within(REQUEST, "run it", ask).await.map_err(|late| format!("but {late}"))?, &account) {
            (Ok(output), _) => output,
            (Err(error), Some(account)) if error.kind() == ErrorKind::PermissionDenied => {
                let name = account.name();
                return Err(format!("which is closed to the user {name}, who runs PostgreSQL in place of root"));
            }
            (Err(error), _) => return Err(format!("whose `postgres` does not run: {error}")),
        };
        let answer = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim().to_owned();
        // Such as `postgres (PostgreSQL) 15.8 (Debian 15.8-0+deb12u1)`.
        match answer.split_whitespace().nth(2).filter(|version| major(version) >= Some(OLDEST)) {
            Some(version) => Ok(Self { bin, version: version.to_owned(), account }),
            None => Err(format!("whose `postgres` says `{answer}` where version {OLDEST} or later is needed")),
        }
    }

    /// A shell that finds this release's programs, and a folder in which it may work.
    pub(super) fn shell_and_folder(&self) -> Result<(Command, Folder)> {
        let mut shell = command("/bin/sh".as_ref(), self.account.as_ref());
        // Those are meant for the user's own server.
        for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"PG")) {
            shell.env_remove(name);
        }
        let inherited = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        let path = env::join_paths([self.bin.clone()].into_iter().chain(env::split_paths(&inherited)));
        shell.env("PATH", path.to("put PostgreSQL on the path")?);
        let Some(account) = &self.account else {
            return Ok((shell, Folder::new().to("create a server's temporary folder")?));
        };
        let folder = account.folder()?;
        // Root's umask might keep the server from reading it.
        let config = folder.path().join(CONFIG_FILE);
        File::create_new(&config).to("write a server's configuration")?;
        account.give(&config)?;
        Ok((shell, folder))
    }
}

impl fmt::Display for Installation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} at {}", self.version, self.bin.display())
    }
}

fn command(program: &Path, account: Option<&Account>) -> Command {
    account.map_or_else(|| Command::new(program), |account| account.command(program).into())
}

fn holds_a_server(bin: &Path) -> bool {
    ["initdb", "postgres"].iter().all(|program| bin.join(program).is_file())
}

/// The path, the active conda environment, and then the newest of the releases that are kept off the path.
fn candidates() -> Vec<PathBuf> {
    let on_path = which::which_all("initdb").into_iter().flatten();
    let on_path = on_path.filter_map(|program| Some(program.canonicalize().ok()?.parent()?.to_owned()));
    let conda = setting("CONDA_PREFIX").map(|prefix| Path::new(&prefix).join("bin"));
    let mut shelved = Vec::new();
    for (shelf, prefix) in SHELVES {
        for entry in fs::read_dir(shelf).into_iter().flatten().flatten() {
            if let Some(rest) = entry.file_name().to_string_lossy().strip_prefix(prefix) {
                shelved.push((Reverse(major(rest.trim_start_matches('@'))), entry.path().join("bin")));
            }
        }
    }
    shelved.sort();
    let mut all = Vec::new();
    for bin in on_path.chain(conda).chain(shelved.into_iter().map(|(_, bin)| bin)) {
        if holds_a_server(&bin) && !all.contains(&bin) {
            all.push(bin);
        }
    }
    all
}

/// Of `15.8` or `19beta1`.
fn major(version: &str) -> Option<u32> {
    version.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}
