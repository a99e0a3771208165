//! A Redis or Valkey server of one test's own.

use std::{
    io::{self, BufRead, BufReader},
    net::{Ipv4Addr, TcpListener},
    process::{Child, Command, Stdio},
    thread,
};

/// Where the consumer puts the ids.
pub(crate) const SET: &str = "orders";

/// The shell ends the server when its input closes, which it also does if this process is killed.
const SCRIPT: &str = r#""$0" --bind 127.0.0.1 --port "$1" --save '' & exec >&-; read -r _; kill $!"#;
/// Another process may take a port between its choice and the server's start.
const TRIES: usize = 5;

#[derive(Debug, thiserror::Error)]
pub(crate) enum StoreError {
    #[error(
        "neither redis-server nor valkey-server is on PATH with its command-line client; install one, as with \
         `apt-get install redis-server`, `brew install valkey` or `micromamba install redis-server`"
    )]
    Missing,
    #[error("the store's server ended before it was ready:\n{0}")]
    Ended(String),
    #[error("cannot start the store's server: {0}")]
    System(#[from] io::Error),
}

pub(crate) struct Store {
    make: &'static str,
    port: u16,
    shell: Child,
}

impl Store {
    pub(crate) fn start() -> Result<Self, StoreError> {
        let is_installed =
            |make: &&str| ["server", "cli"].iter().all(|part| which::which(format!("{make}-{part}")).is_ok());
        let make = ["valkey", "redis"].into_iter().find(is_installed).ok_or(StoreError::Missing)?;
        (1..TRIES).fold(Self::launch(make), |started, _| started.or_else(|_| Self::launch(make)))
    }

    fn launch(make: &'static str) -> Result<Self, StoreError> {
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        let mut command = Command::new("sh");
        command.args(["-c", SCRIPT, &format!("{make}-server"), &port.to_string()]);
        let mut store = Self { make, port, shell: command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()? };
        let (mut output, mut log) = (BufReader::new(store.shell.stdout.take().expect("a pipe")), String::new());
        while !log.contains("Ready to accept connections") {
            if output.read_line(&mut log)? == 0 {
                return Err(StoreError::Ended(log));
            }
        }
        thread::spawn(move || io::copy(&mut output, &mut io::sink()));
        Ok(store)
    }

    /// Its lines of a subject file.
    pub(crate) fn claims(&self) -> String {
        let Self { make, port, .. } = self;
        format!("store.address = '127.0.0.1:{port}'\nstore.list = ['{make}-cli', '-p', '{port}', 'smembers', '{SET}']")
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        // Waiting closes the shell's input first.
        let _ = self.shell.wait();
    }
}
