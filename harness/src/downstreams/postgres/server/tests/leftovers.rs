//! What a local server leaves when Ackid is killed.

use std::{
    env,
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::Path,
    process::Stdio,
};

use nix::{sys::signal::kill, unistd::Pid};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use super::{Rig, column};
use crate::rig::{Backend, StackError, patiently};

const VICTIM: &str = "ACKID_TEST_POSTGRES_VICTIM";
const TEST: &str = "downstreams::postgres::server::tests::leftovers::sigkill_leaves_no_backend_memory_or_folder";

/// A backend in a loop would not notice that its server is gone.
async fn be_the_victim() {
    let rig = Rig::on(Some(Backend::Local)).await;
    let database = rig.database("", false).await.unwrap();
    let (busy, watcher) = tokio::try_join!(database.connect(), database.connect()).unwrap();
    tokio::spawn(async move { busy.batch_execute("DO $$ BEGIN LOOP END LOOP; END $$").await });
    let query = "SELECT pid || ' ' || current_setting('data_directory') FROM pg_stat_activity WHERE query LIKE 'DO%'";
    let look = || async { column(&watcher, query).await.pop().ok_or(StackError::Pending("the loop")) };
    println!("\nholding {}", patiently(look).await.unwrap());
    std::future::pending().await
}

async fn has_memory(id: &str) -> bool {
    let listed = Command::new("ipcs").arg("-m").output().await.unwrap().stdout;
    String::from_utf8(listed).unwrap().lines().any(|line| line.split_whitespace().nth(1) == Some(id))
}

/// The test runs itself as the victim, with settings that are in the way of a server that runs as another user.
#[tokio::test]
async fn sigkill_leaves_no_backend_memory_or_folder() {
    if env::var_os(VICTIM).is_some() {
        return be_the_victim().await;
    }
    let closed = TempDir::with_prefix("it's closed ").unwrap();
    fs::set_permissions(closed.path(), Permissions::from_mode(0o700)).unwrap();
    let mut command = Command::new("/bin/sh");
    command.args(["-c", r#"umask 077 && exec "$0" "$@""#]).arg(env::current_exe().unwrap());
    command.args(["--exact", TEST, "--nocapture"]).env(VICTIM, "1").env("TMPDIR", closed.path());
    let mut victim = command.env("PGDATESTYLE", "wrong").stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let mut lines = BufReader::new(victim.stdout.take().unwrap()).lines();
    let held = loop {
        if let Some(held) = lines.next_line().await.unwrap().unwrap().strip_prefix("holding ") {
            break held.to_owned();
        }
    };
    let (backend, data) = held.split_once(' ').unwrap();
    let (backend, data) = (Pid::from_raw(backend.parse().unwrap()), Path::new(data));
    let lock = fs::read_to_string(data.join("postmaster.pid")).unwrap();
    let memory = lock.lines().nth(6).unwrap().split_whitespace().nth(1).unwrap();
    assert!(has_memory(memory).await && kill(backend, None).is_ok());

    victim.kill().await.unwrap();
    let is_gone = || async { (!data.parent().unwrap().exists()).then_some(()).ok_or(StackError::Pending("removal")) };
    patiently(is_gone).await.unwrap();
    assert!(!has_memory(memory).await && kill(backend, None).is_err());
}
