//! Reaches Docker or Podman, and removes every container that this run created.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use bollard::{Docker, query_parameters::RemoveContainerOptionsBuilder};
use futures::future::join_all;
use tokio::sync::Semaphore;

use super::discovery;
use crate::{
    rig::{
        error::{Context, Result, StackError, within},
        random::random_word,
        reaper::{Chore, quote},
        tool::Tool,
    },
    sync::lock,
};

const GREETING: Duration = Duration::from_secs(10);
/// Engines set up networks one at a time, so more would only wait inside the engine, against a deadline.
const STARTS_AT_ONCE: usize = 4;

pub(crate) struct Engine {
    pub(super) docker: Docker,
    /// Such as `Podman 4.3.1`.
    pub(crate) name: String,
    pub(crate) address: String,
    /// The containers run in a virtual machine, whose loopback is not ours.
    pub(super) in_virtual_machine: bool,
    /// Rootless Docker, whose containers have no way to our loopback.
    pub(super) is_walled_off: bool,
    pub(super) starts: Semaphore,
    containers: Mutex<HashMap<String, Chore>>,
}

impl Engine {
    /// The error is that of the first place tried.
    pub(crate) async fn connect() -> Result<Self> {
        let mut failure = None;
        for address in discovery::addresses()? {
            let cause = match within(GREETING, "connect", Self::greet(&address)).await {
                Ok(engine) => return Ok(engine),
                Err(StackError::Failed { cause, .. }) => cause,
                Err(other) => other.to_string(),
            };
            failure.get_or_insert(StackError::Engine { address, cause });
        }
        Err(failure.unwrap_or_else(|| StackError::failed("find a container engine", "set DOCKER_HOST")))
    }

    async fn greet(address: &str) -> Result<Self> {
        if !discovery::is_on_this_machine(address).await {
            return Err(StackError::failed("connect", "it is not on this machine, where the ports must be"));
        }
        let docker = Docker::connect_with_host(address).to("connect")?;
        let version = docker.version().await.to("connect")?;
        let has = |name: &str| version.components.iter().flatten().any(|component| component.name.contains(name));
        let desktop = version.platform.as_ref().is_some_and(|platform| platform.name.contains("Desktop"));
        let in_virtual_machine = desktop || address.contains("colima/") || !cfg!(target_os = "linux");
        let kind = if has("Podman") { "Podman" } else { "Docker" };
        Ok(Self {
            docker,
            name: format!("{kind} {}", version.version.as_deref().unwrap_or_default()),
            address: address.to_owned(),
            in_virtual_machine,
            is_walled_off: has("rootlesskit") && !in_virtual_machine,
            starts: Semaphore::new(STARTS_AT_ONCE),
            containers: Mutex::default(),
        })
    }

    /// A name for a new container. From now on, a container of that name does not outlive this process.
    pub(super) fn enrol(&self, tool: Tool) -> Result<String> {
        let name = format!("ackid-{}-{}", tool.slug()?, random_word(8));
        let address = quote(&self.address).to("watch a container")?;
        let socket = quote(self.address.trim_start_matches("unix://")).to("watch a container")?;
        let remove = format!(
            "docker --host {address} rm --force --volumes {name} || \
             curl --fail --max-time 60 --unix-socket {socket} -X DELETE 'http://localhost/containers/{name}?force=1&v=1' || \
             podman --url {address} rm --force --volumes {name}"
        );
        // Later passes catch a container that the engine was still creating, or whose network others still shared.
        let chore =
            Chore::at_exit(&format!("({remove}; sleep 3; {remove}; sleep 12; {remove}) &")).to("watch a container")?;
        lock(&self.containers).insert(name.clone(), chore);
        Ok(name)
    }

    /// A container that cannot be removed now is left to the reaper.
    pub(super) async fn remove(&self, name: &str) {
        // Podman's forced removal would first wait ten seconds for a polite stop.
        let _ = self.docker.kill_container(name, None).await;
        let options = RemoveContainerOptionsBuilder::new().force(true).v(true).build();
        if self.docker.remove_container(name, Some(options)).await.is_ok()
            && let Some(chore) = lock(&self.containers).remove(name)
        {
            chore.cancel();
        }
    }

    pub(super) async fn remove_all(&self) {
        // Podman keeps a container for as long as others share its network, so that one goes in the second pass.
        for _ in 0..2 {
            let names: Vec<_> = lock(&self.containers).keys().cloned().collect();
            join_all(names.iter().map(|name| self.remove(name))).await;
        }
    }
}
