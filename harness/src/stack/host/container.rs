//! Runs one server in a container.
//!
//! Containers sit on the engine's default bridge and reach each other by address, so there is no network to leave
//! behind. A port has the same number inside and outside, so what a broker advertises is true on both sides.

use std::{path::Path, sync::Arc};

use futures::{StreamExt, TryStreamExt};
use nix::sys::signal::Signal;
use testcontainers::{
    ImageExt,
    bollard::{
        body_full,
        models::{HostConfig, PortBinding},
        query_parameters::{KillContainerOptionsBuilder, LogsOptionsBuilder, UploadToContainerOptionsBuilder},
    },
    core::ContainerPort,
    runners::AsyncRunner,
};

use super::{
    CONFIG_FILE, Launch,
    engine::{Engine, image},
};
use crate::stack::{
    error::{Context, Result, STARTUP, StackError},
    tool::Tool,
};

/// Any user may write here, and the engine creates it in an image that has none.
const FOLDER: &str = "/tmp";

pub(super) struct Container {
    engine: Arc<Engine>,
    name: String,
}

impl Container {
    /// With no `network` to join, it gets a place on the bridge and publishes its ports.
    pub(super) async fn launch(engine: &Arc<Engine>, launch: &Launch, network: Option<String>) -> Result<Self> {
        let _turn = engine.starts.acquire().await.to("start a container")?;
        let name = engine.enrol(launch.tool)?;
        let mut image = image(launch.tool)?;
        let ports: Vec<u16> = launch.ports.iter().filter(|_| network.is_none()).map(|port| port.number()).collect();
        for &port in &ports {
            image = image.with_exposed_port(ContainerPort::Tcp(port));
        }
        let mut request = match launch.tool {
            Tool::Kafka => image.with_entrypoint("/bin/sh").with_env_var("CLASSPATH", "/opt/kafka/libs/*"),
            Tool::Nats | Tool::Toxiproxy => image.into(),
        };
        for &(variable, value) in launch.environment {
            request = request.with_env_var(variable, value);
        }
        let started = request
            .with_container_name(&name)
            .with_cmd(launch.arguments.clone())
            .with_working_dir(FOLDER)
            .with_copy_to(format!("{FOLDER}/{CONFIG_FILE}"), launch.config.clone().into_bytes())
            .with_host_config_modifier(move |config| publish_on_loopback(config, &ports, network.as_deref()))
            .with_startup_timeout(STARTUP)
            .start()
            .await;
        // The handle's destructor blocks, and panics outside a runtime. `Engine` removes the container instead.
        std::mem::forget(started.to("start a container")?);
        Ok(Self { engine: engine.clone(), name })
    }

    /// What another container names in order to share this one's network.
    pub(super) fn network(&self) -> String {
        format!("container:{}", self.name)
    }

    /// Its address on the bridge, which a restart may change.
    pub(super) async fn address(&self) -> Result<String> {
        const ACTION: &str = "find a container's address";
        let details = self.engine.docker.inspect_container(&self.name, None).await.to(ACTION)?;
        let networks = details.network_settings.and_then(|settings| settings.networks).unwrap_or_default();
        let address = networks.into_values().filter_map(|network| network.ip_address).find(|ip| !ip.is_empty());
        address.ok_or_else(|| StackError::failed(ACTION, "it is not on the engine's default bridge"))
    }

    pub(super) async fn configure(&self, config: &str) -> Result<()> {
        const ACTION: &str = "copy a configuration into a container";
        let mut header = tokio_tar::Header::new_gnu();
        header.set_size(config.len() as u64);
        header.set_mode(0o644);
        let mut archive = tokio_tar::Builder::new(Vec::new());
        archive.append_data(&mut header, CONFIG_FILE, config.as_bytes()).await.to(ACTION)?;
        let body = body_full(archive.into_inner().await.to(ACTION)?.into());
        let options = UploadToContainerOptionsBuilder::new().path(FOLDER).build();
        self.engine.docker.upload_to_container(&self.name, Some(options), body).await.to(ACTION)
    }

    pub(super) async fn start(&self) -> Result<()> {
        self.engine.docker.start_container(&self.name, None).await.to("start a container again")
    }

    pub(super) async fn stop(&self, signal: Signal) -> Result<()> {
        let options = KillContainerOptionsBuilder::new().signal(signal.as_str()).build();
        self.engine.docker.kill_container(&self.name, Some(options)).await.to("stop a container")?;
        // The client reports any exit code but 0 as an error.
        let _ = self.engine.docker.wait_container(&self.name, None).next().await;
        Ok(())
    }

    /// How it ended, if it is not running.
    pub(super) async fn death(&self) -> Option<String> {
        let state = match self.engine.docker.inspect_container(&self.name, None).await {
            Ok(details) => details.state.filter(|state| state.running == Some(false))?,
            Err(error) => return Some(format!("its container is out of reach: {error}")),
        };
        let memory = if state.oom_killed == Some(true) { ", out of memory" } else { "" };
        Some(format!("exit status: {}{memory}", state.exit_code.unwrap_or_default()))
    }

    /// The log is a courtesy, and failing to get it must not hide what went wrong.
    pub(super) async fn save_log(&self, path: &Path) {
        let options = LogsOptionsBuilder::new().stdout(true).stderr(true).tail("10000").build();
        let output = self.engine.docker.logs(&self.name, Some(options)).map_ok(|chunk| chunk.into_bytes().to_vec());
        if let Ok(output) = output.try_concat().await {
            let _ = tokio::fs::write(path, output).await;
        }
    }

    pub(super) async fn remove(&self) {
        self.engine.remove(&self.name).await;
    }
}

/// Left alone, testcontainers publishes every port on every interface.
fn publish_on_loopback(config: &mut HostConfig, ports: &[u16], network: Option<&str>) {
    let binding = |port: &u16| PortBinding { host_ip: Some("127.0.0.1".into()), host_port: Some(port.to_string()) };
    config.network_mode = Some(network.unwrap_or("bridge").into());
    config.publish_all_ports = Some(false);
    config.port_bindings = Some(ports.iter().map(|port| (format!("{port}/tcp"), Some(vec![binding(port)]))).collect());
}
