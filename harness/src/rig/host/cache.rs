//! Finds the jars and binaries of the local backend, and fetches them into the user's cache on first use.

use std::{
    fs::{self, File, TryLockError},
    path::{self, Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use tokio::{process::Command, time::sleep};

use super::launch::last_lines;
use crate::rig::{
    error::{Context, REQUEST, Result, StackError, within},
    notify::Notify,
    reaper,
    tool::{Tool, setting},
};

const FETCH: Duration = Duration::from_secs(30 * 60);
const OLDEST_JAVA: u32 = 17;
const COPY_DEPENDENCIES: &str = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies";

/// Where a tool is, or will be.
pub(crate) enum Place {
    /// Named by its variable.
    Given(PathBuf),
    Cached(PathBuf),
    Fetchable {
        with: PathBuf,
    },
}

fn cache() -> Result<PathBuf> {
    let folder = setting("ACKID_CACHE_DIR").map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("ackid")));
    let missing = || StackError::Missing { name: "a cache folder", remedy: "name one in ACKID_CACHE_DIR".into() };
    path::absolute(folder.ok_or_else(missing)?).to("find the cache folder")
}

fn cached(tool: Tool) -> Result<PathBuf> {
    Ok(cache()?.join(tool.slug()?).join(match tool {
        Tool::Kafka => "libs",
        Tool::Nats => "nats-server",
        Tool::Toxiproxy => "server",
        Tool::Postgres => return Err(never_fetched(tool)),
    }))
}

fn never_fetched(tool: Tool) -> StackError {
    StackError::Fetch { tool, cause: "it has to be installed".into() }
}

/// Fetches nothing.
pub(crate) fn locate(tool: Tool) -> Result<Place> {
    let variable = tool.spec().path_variable;
    let missing = |remedy| StackError::Missing { name: tool.spec().name, remedy };
    let (expected, fetcher, package) = match tool {
        Tool::Kafka => ("a folder of Kafka's jars", "mvn", "Maven (https://maven.apache.org/install.html)"),
        Tool::Nats | Tool::Toxiproxy => ("its executable", "go", "Go (https://go.dev/dl/)"),
        Tool::Postgres => return Err(never_fetched(tool)),
    };
    if let Some(given) = setting(variable) {
        let found = match tool {
            Tool::Kafka => Some(PathBuf::from(&given)).filter(|folder| holds_kafka(folder)),
            _ => which::which(&given).ok(),
        };
        let remedy = || format!("{variable} is {given:?}, which is not {expected}; correct it or unset it");
        return path::absolute(found.ok_or_else(|| missing(remedy()))?).map(Place::Given).to("find the current folder");
    }
    let path = cached(tool)?;
    if path.exists() {
        return Ok(Place::Cached(path));
    }
    which::which(fetcher).map(|with| Place::Fetchable { with }).map_err(|_| {
        missing(format!(
            "install {package} so that Ackid can fetch it, or point {variable} at {expected}, or start Docker or Podman"
        ))
    })
}

fn holds_kafka(folder: &Path) -> bool {
    let mut entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.any(|entry| entry.file_name().to_string_lossy().starts_with("kafka_2."))
}

/// The Java that can run Kafka, and its major version.
pub(crate) async fn java() -> Result<(PathBuf, u32)> {
    let missing = |cause: String| StackError::Missing {
        name: "Java",
        remedy: format!(
            "{cause}; install Java {OLDEST_JAVA} or later (https://adoptium.net) and put it on PATH or in JAVA_HOME, \
             or start Docker or Podman"
        ),
    };
    let program = setting("JAVA_HOME").map_or("java".into(), |home| Path::new(&home).join("bin/java"));
    let program = which::which(&program).map_err(|_| missing(format!("`{}` was not found", program.display())))?;
    // Unlike -version, this starts no virtual machine.
    let ask = async { Command::new(&program).arg("-fullversion").kill_on_drop(true).output().await.to("run Java") };
    let answer = String::from_utf8_lossy(&within(REQUEST, "run Java", ask).await?.stderr).into_owned();
    let major = answer.split_once("version \"").and_then(|(_, rest)| rest.split(['.', '+', '-', '"']).next());
    match major.and_then(|major| major.parse().ok()) {
        Some(major) if major >= OLDEST_JAVA => Ok((program, major)),
        _ => Err(missing(format!("{} says `{}`", program.display(), answer.trim()))),
    }
}

/// A tool's folder appears by a rename, so it is whole or absent; a lock makes a second run wait for the first.
pub(super) async fn fetch(tool: Tool, with: &Path, notify: &Notify) -> Result<PathBuf> {
    let (cache, slug, path) = (cache()?, tool.slug()?, cached(tool)?);
    notify(&format!("fetching {tool} {} into {} (first use only)", tool.version()?, cache.display()));
    let work = async {
        fs::create_dir_all(&cache).to("create the cache folder (ACKID_CACHE_DIR names another)")?;
        let _lock = lock(&cache.join(format!("{slug}.lock")), notify).await?;
        if !path.exists() {
            let partial = cache.join(format!("{slug}.partial"));
            if partial.exists() {
                fs::remove_dir_all(&partial).to("remove an interrupted download")?;
            }
            fs::create_dir(&partial).to("write to the cache")?;
            download(tool, with, &partial, notify).await?;
            let whole = cache.join(&slug);
            // What is left of an earlier copy would block the rename.
            let _ = fs::remove_dir_all(&whole);
            fs::rename(partial, whole).to("write to the cache")?;
        }
        Ok(path)
    };
    within(FETCH, "finish", work).await.map_err(|error| match error {
        StackError::Fetch { .. } => error,
        other => StackError::Fetch { tool, cause: other.to_string() },
    })
}

async fn lock(path: &Path, notify: &Notify) -> Result<File> {
    let file = File::create(path).to("write to the cache")?;
    let mut told = false;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(error).to("lock the cache"),
            Err(TryLockError::WouldBlock) if !std::mem::replace(&mut told, true) => {
                notify("waiting for another run that is fetching it");
            }
            Err(TryLockError::WouldBlock) => sleep(Duration::from_millis(200)).await,
        }
    }
}

/// The compiler is quicker without debug information and with fewer garbage collections. The code is the same.
fn go_install<'a>(go: &'a mut Command, package: &str) -> &'a mut Command {
    go.args(["install", "-gcflags=all=-dwarf=false", "-ldflags=-w", package]).env("GOGC", "300")
}

async fn download(tool: Tool, with: &Path, folder: &Path, notify: &Notify) -> Result<()> {
    let version = tool.version()?;
    let mut command = Command::new(with);
    match tool {
        Tool::Kafka => {
            fs::write(folder.join("pom.xml"), include_str!("kafka-pom.xml")).to("write to the cache")?;
            command.args(["--batch-mode", "--quiet", COPY_DEPENDENCIES, "-DincludeScope=runtime"]);
            command.args(["-DoutputDirectory=libs", &format!("-Dkafka.version={version}")])
        }
        Tool::Nats => go_install(&mut command, &format!("github.com/nats-io/nats-server/v2@v{version}")),
        Tool::Toxiproxy => go_install(&mut command, &format!("github.com/Shopify/toxiproxy/v2/cmd/server@v{version}")),
        Tool::Postgres => return Err(never_fetched(tool)),
    };
    let log = folder.join("fetch.log");
    let output = File::create(&log).to("write to the cache")?;
    command.env("GOBIN", folder).current_dir(folder).process_group(0).stdin(Stdio::null());
    command.stdout(output.try_clone().to("write to the cache")?).stderr(output);
    let mut child = command.spawn().to("start the download")?;
    let _guard = reaper::watch_group(child.id().unwrap_or_default()).to("watch the download")?;
    let began = std::time::Instant::now();
    let status = loop {
        tokio::select! {
            status = child.wait() => break status.to("wait for the download")?,
            () = sleep(Duration::from_secs(15)) => {
                notify(&format!("still fetching {tool} ({} s)", began.elapsed().as_secs()));
            }
        }
    };
    if status.success() {
        return Ok(());
    }
    Err(StackError::Fetch { tool, cause: format!("{} failed ({status}){}", with.display(), last_lines(&log)) })
}
