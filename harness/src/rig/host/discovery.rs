//! Finds the container engine as the `docker` command does.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use ring::digest::{SHA256, digest};
use serde_json::Value;

use crate::rig::{
    error::{Result, StackError},
    tool::setting,
};

const DEFAULT_CONTEXT: &str = "default";
const SYSTEM_SOCKET: &str = "/var/run/docker.sock";
/// Rootless Docker, Docker Desktop and Podman, in the user's runtime folder.
const RUNTIME_SOCKETS: [&str; 3] = ["docker.sock", ".docker/run/docker.sock", "podman/podman.sock"];
/// Docker Desktop and Colima, in the home folder.
const HOME_SOCKETS: [&str; 4] = [
    ".docker/run/docker.sock",
    ".docker/desktop/docker.sock",
    ".colima/default/docker.sock",
    ".config/colima/default/docker.sock",
];

/// Where to try, in order. An engine that the user has chosen is the only one.
pub(super) fn addresses() -> Result<Vec<String>> {
    let text = |name| setting(name).map(|value| value.to_string_lossy().into_owned());
    if let Some(host) = text("DOCKER_HOST") {
        return Ok(vec![host]);
    }
    let folder = setting("DOCKER_CONFIG").map(PathBuf::from).or_else(|| Some(dirs::home_dir()?.join(".docker")));
    let folder = folder.unwrap_or_default();
    let current = || Some(read(&folder.join("config.json")).ok()?["currentContext"].as_str()?.to_owned());
    match text("DOCKER_CONTEXT").or_else(current).filter(|name| !name.is_empty() && name != DEFAULT_CONTEXT) {
        Some(context) => Ok(vec![context_address(&folder, &context)?]),
        None => Ok(usual_sockets(dirs::runtime_dir(), dirs::home_dir())),
    }
}

fn context_address(folder: &Path, context: &str) -> Result<String> {
    let hash: String = digest(&SHA256, context.as_bytes()).as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    let file = folder.join("contexts/meta").join(hash).join("meta.json");
    let failed = |cause| StackError::Engine { address: format!("the Docker context {context:?}"), cause };
    let meta = read(&file).map_err(|error| failed(format!("{}: {error}", file.display())))?;
    let host = meta["Endpoints"]["docker"]["Host"].as_str();
    host.map(str::to_owned).ok_or_else(|| failed(format!("{} names no host", file.display())))
}

fn usual_sockets(runtime: Option<PathBuf>, home: Option<PathBuf>) -> Vec<String> {
    let runtime = runtime.into_iter().flat_map(|folder| RUNTIME_SOCKETS.map(|name| folder.join(name)));
    let home = home.into_iter().flat_map(|folder| HOME_SOCKETS.map(|name| folder.join(name)));
    let sockets = [PathBuf::from(SYSTEM_SOCKET)].into_iter().chain(runtime).chain(home);
    let mut found: Vec<_> = sockets.filter(|socket| socket.exists()).collect();
    if found.is_empty() {
        found.push(SYSTEM_SOCKET.into());
    }
    found.iter().map(|socket| format!("unix://{}", socket.display())).collect()
}

fn read(file: &Path) -> io::Result<Value> {
    Ok(serde_json::from_slice(&fs::read(file)?)?)
}

/// Ports are published on the engine's own loopback, so one on another machine is of no use, and is left alone.
pub(super) async fn is_on_this_machine(address: &str) -> bool {
    match address.split_once("://") {
        Some(("unix", _)) => true,
        Some(("tcp" | "http" | "https", host)) => {
            let found = tokio::net::lookup_host(host.trim_end_matches('/')).await;
            found.is_ok_and(|mut found| found.all(|address| address.ip().is_loopback()))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn with_no_context_the_sockets_of_rootless_docker_and_colima_are_tried() {
        let folder = tempfile::tempdir().unwrap();
        let sockets = ["run/docker.sock", "home/.colima/default/docker.sock"].map(|name| folder.path().join(name));
        for socket in &sockets {
            fs::create_dir_all(socket.parent().unwrap()).and_then(|()| fs::write(socket, "")).unwrap();
        }
        let found = usual_sockets(Some(folder.path().join("run")), Some(folder.path().join("home")));
        assert!(found.ends_with(&sockets.map(|socket| format!("unix://{}", socket.display()))), "{found:?}");
    }
}
