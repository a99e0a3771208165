//! Runs one server in a container.
//!
//! Containers sit on the engine's default bridge and reach each other by address, so there is no network to leave
//! behind. A port has the same number inside and outside, so what a broker advertises is true on both sides.

use std::{collections::HashMap, path::Path, sync::Arc};

use bollard::{
    body_full,
    models::{ContainerCreateBody, HostConfig, PortBinding},
    query_parameters::{
        CreateContainerOptionsBuilder, KillContainerOptionsBuilder, LogsOptionsBuilder, UploadToContainerOptionsBuilder,
    },
};
use futures::{StreamExt, TryStreamExt};
use nix::sys::signal::Signal;

use super::{
    engine::Engine,
    image::image_name,
    launch::{CONFIG_FILE, Launch},
};
use crate::rig::{
    error::{Context, Result, STARTUP, StackError, within},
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
        let container = Self { engine: engine.clone(), name: engine.enrol(launch.tool)? };
        let (options, body) =
            (CreateContainerOptionsBuilder::new().name(&container.name).build(), body(launch, network)?);
        let start = async {
            engine.docker.create_container(Some(options), body).await.to("create a container")?;
            container.configure(&launch.config).await?;
            container.start().await
        };
        within(STARTUP, "start a container", start).await.map(|()| container)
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
        self.engine.docker.start_container(&self.name, None).await.to("start a container")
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

fn body(launch: &Launch, network: Option<String>) -> Result<ContainerCreateBody> {
    let (is_kafka, is_postgres) = (launch.tool == Tool::Kafka, launch.tool == Tool::Postgres);
    let variables = launch.environment.iter().chain(is_kafka.then_some(&("CLASSPATH", "/opt/kafka/libs/*")));
    let ports = launch.ports.iter().filter(|_| network.is_none()).map(|port| port.number());
    let binding = |port: u16| PortBinding { host_ip: Some("127.0.0.1".into()), host_port: Some(port.to_string()) };
    let bindings: HashMap<_, _> = ports.map(|port| (format!("{port}/tcp"), Some(vec![binding(port)]))).collect();
    Ok(ContainerCreateBody {
        image: Some(image_name(launch.tool)?),
        entrypoint: (is_kafka || is_postgres).then(|| vec!["/bin/sh".to_owned()]),
        user: is_postgres.then(|| "postgres".to_owned()),
        cmd: Some(launch.arguments.clone()),
        env: Some(variables.map(|(name, value)| format!("{name}={value}")).collect()),
        working_dir: Some(FOLDER.to_owned()),
        exposed_ports: Some(bindings.keys().cloned().collect()),
        host_config: Some(HostConfig {
            network_mode: Some(network.unwrap_or_else(|| "bridge".to_owned())),
            port_bindings: Some(bindings),
            ..HostConfig::default()
        }),
        ..ContainerCreateBody::default()
    })
}
