//! Reaches Docker or Podman, makes sure of the images, and removes every container that this run created.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use futures::future::join_all;
use testcontainers::{
    GenericImage,
    bollard::{Docker, query_parameters::RemoveContainerOptionsBuilder},
    core::client::docker_client_instance,
    runners::AsyncRunner,
};
use tokio::sync::Semaphore;

use crate::{
    reaper::{Chore, quote},
    stack::{
        Notify,
        error::{Context, Result, StackError, root_cause, within},
        request::random_word,
        tool::{Tool, setting},
    },
};

const GREETING: Duration = Duration::from_secs(10);
const PULL: Duration = Duration::from_secs(30 * 60);
/// Engines set up networks one at a time, so more would only wait inside the engine, against a deadline.
const STARTS_AT_ONCE: usize = 4;

pub(in crate::stack) struct Engine {
    pub(super) docker: Docker,
    /// Such as `Podman 4.3.1`.
    pub(in crate::stack) name: String,
    pub(in crate::stack) address: String,
    /// The containers run in a virtual machine, whose loopback is not ours.
    pub(super) in_virtual_machine: bool,
    pub(super) starts: Semaphore,
    containers: Mutex<HashMap<String, Chore>>,
}

impl Engine {
    pub(in crate::stack) async fn connect() -> Result<Self> {
        let address = address();
        let greet = async {
            let docker = docker_client_instance().await.to("connect")?;
            let version = docker.version().await.to("connect")?;
            Ok((docker, version))
        };
        let (docker, version) = within(GREETING, "connect", greet).await.map_err(|error| {
            let cause = if let StackError::Failed { cause, .. } = error { cause } else { error.to_string() };
            StackError::Engine { address: address.clone(), cause }
        })?;
        let podman = version.components.iter().flatten().any(|component| component.name.contains("Podman"));
        let desktop = version.platform.is_some_and(|platform| platform.name.contains("Desktop"));
        Ok(Self {
            docker,
            name: format!("{} {}", if podman { "Podman" } else { "Docker" }, version.version.unwrap_or_default()),
            address,
            in_virtual_machine: desktop || !cfg!(target_os = "linux"),
            starts: Semaphore::new(STARTS_AT_ONCE),
            containers: Mutex::default(),
        })
    }

    pub(in crate::stack) async fn has_image(&self, name: &str) -> bool {
        self.docker.inspect_image(name).await.is_ok()
    }

    pub(super) async fn pull_missing(&self, tools: &[Tool], notify: &Notify) -> Result<()> {
        for &tool in tools {
            let name = image_name(tool)?;
            if !self.has_image(&name).await {
                notify(&format!("pulling {name} (first use only)"));
                let failed = |cause| StackError::Image { tool, image: name.clone(), cause };
                let pulled = tokio::time::timeout(PULL, image(tool)?.pull_image()).await;
                let pulled = pulled.map_err(|late| failed(late.to_string()))?;
                pulled.map(drop).map_err(|error| failed(root_cause(&error)))?;
            }
        }
        Ok(())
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
        self.containers.lock().unwrap_or_else(PoisonError::into_inner).insert(name.clone(), chore);
        Ok(name)
    }

    /// A container that cannot be removed now is left to the reaper.
    pub(super) async fn remove(&self, name: &str) {
        // Podman's forced removal would first wait ten seconds for a polite stop.
        let _ = self.docker.kill_container(name, None).await;
        let options = RemoveContainerOptionsBuilder::new().force(true).v(true).build();
        if self.docker.remove_container(name, Some(options)).await.is_ok()
            && let Some(chore) = self.containers.lock().unwrap_or_else(PoisonError::into_inner).remove(name)
        {
            chore.cancel();
        }
    }

    pub(super) async fn remove_all(&self) {
        // Podman keeps a container for as long as others share its network, so that one goes in the second pass.
        for _ in 0..2 {
            let names: Vec<_> =
                self.containers.lock().unwrap_or_else(PoisonError::into_inner).keys().cloned().collect();
            join_all(names.iter().map(|name| self.remove(name))).await;
        }
    }
}

/// Where testcontainers looks for the engine. It does not tell, and the reaper must reach the same one.
fn address() -> String {
    if let Some(host) = setting("DOCKER_HOST") {
        return host.to_string_lossy().into_owned();
    }
    let system = PathBuf::from("/var/run/docker.sock");
    let sockets = [
        Some(system.clone()),
        dirs::runtime_dir().map(|folder| folder.join(".docker/run/docker.sock")),
        dirs::home_dir().map(|home| home.join(".docker/run/docker.sock")),
        dirs::home_dir().map(|home| home.join(".docker/desktop/docker.sock")),
    ];
    format!("unix://{}", sockets.into_iter().flatten().find(|socket| socket.exists()).unwrap_or(system).display())
}

pub(in crate::stack) fn image_name(tool: Tool) -> Result<String> {
    let spec = tool.spec();
    let given = setting(spec.image_variable).map(|name| name.to_string_lossy().into_owned());
    Ok(given.unwrap_or(format!("{}:{}", spec.repository, tool.version()?)))
}

pub(super) fn image(tool: Tool) -> Result<GenericImage> {
    let name = image_name(tool)?;
    // A colon before a slash belongs to the registry's port.
    let (repository, tag) = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((&name, "latest"));
    Ok(GenericImage::new(repository, tag))
}
