//! The seam between the backends: a host runs a server, as a process or in a container.

use std::{fs, net::IpAddr, sync::Arc};

use super::{
    container::Container,
    engine::Engine,
    image,
    launch::Launch,
    process::Installed,
    server::{Runner, Server},
};
use crate::rig::{
    backend::Backend,
    error::{Context, Result},
    notify::Notify,
    tool::Tool,
};

pub(crate) enum Host {
    Local(Box<Installed>),
    Containers {
        engine: Arc<Engine>,
        /// Only the host's network reaches a user's broker on this machine's loopback.
        host_network: bool,
        description: String,
    },
}

impl Host {
    /// Chooses the backend, and fetches what it lacks of these tools.
    pub(crate) async fn prepare(backend: Backend, tools: &[Tool], notify: &Notify) -> Result<Self> {
        // With no broker to start, Toxiproxy stands in front of the user's.
        let is_attached = tools == [Tool::Toxiproxy];
        let engine = match backend {
            Backend::Local => None,
            Backend::Containers => Some(Engine::connect().await?),
            Backend::Auto => {
                let engine = Engine::connect().await.ok();
                let is_useless = |engine: &Engine| is_attached && engine.is_walled_off;
                notify(&match &engine {
                    Some(engine) if is_useless(engine) => {
                        "using the local backend, since rootless Docker cannot reach your brokers".into()
                    }
                    Some(engine) => format!("using containers, since {} answers", engine.name),
                    None => "using the local backend, since no container engine answers".into(),
                });
                engine.filter(|engine| !is_useless(engine))
            }
        };
        let Some(engine) = engine else {
            return Installed::prepare(tools, notify).await.map(Box::new).map(Self::Local);
        };
        engine.pull_missing(tools, notify).await?;
        let images = tools.iter().map(|&tool| image::image_name(tool)).collect::<Result<Vec<_>>>()?;
        Ok(Self::Containers {
            description: format!("containers on {}: {}", engine.name, images.join(", ")),
            host_network: is_attached && !engine.in_virtual_machine,
            engine: Arc::new(engine),
        })
    }

    /// A host on the same backend for PostgreSQL, which is found or pulled only now.
    pub(crate) async fn for_postgres(&self, notify: &Notify) -> Result<Self> {
        let Self::Containers { engine, host_network, .. } = self else {
            return Installed::postgres().await.map(Box::new).map(Self::Local);
        };
        engine.pull_missing(&[Tool::Postgres], notify).await?;
        let description = image::image_name(Tool::Postgres)?;
        Ok(Self::Containers { engine: engine.clone(), host_network: *host_network, description })
    }

    pub(crate) fn description(&self) -> &str {
        match self {
            Self::Local(installed) => &installed.description,
            Self::Containers { description, .. } => description,
        }
    }

    fn shares_our_loopback(&self) -> bool {
        matches!(self, Self::Local(_) | Self::Containers { host_network: true, .. })
    }

    /// What a server must listen on to be reached at 127.0.0.1.
    pub(crate) fn interface(&self) -> &'static str {
        if self.shares_our_loopback() { "127.0.0.1" } else { "0.0.0.0" }
    }

    /// Where a server on this host finds a broker that we find at this name and port.
    pub(crate) fn route_to(&self, name: &str, port: u16) -> String {
        let loopback = name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        join_address(if loopback && !self.shares_our_loopback() { "host.docker.internal" } else { name }, port)
    }

    pub(crate) async fn launch(&self, launch: Launch) -> Result<Server> {
        self.launch_beside(launch, None).await
    }

    /// A container joins the network of its `anchor`, which publishes its ports.
    pub(super) async fn launch_beside(&self, launch: Launch, anchor: Option<&Server>) -> Result<Server> {
        if let Some(folder) = launch.log.parent() {
            fs::create_dir_all(folder).to("create the folder for a server's log")?;
        }
        let runner = match self {
            Self::Local(installed) => Runner::Process(Box::new(installed.launch(&launch)?)),
            Self::Containers { engine, host_network, .. } => {
                let network = match anchor {
                    Some(anchor) => anchor.network().await,
                    None => host_network.then(|| "host".to_owned()),
                };
                Runner::Container(Container::launch(engine, &launch, network).await?)
            }
        };
        Ok(Server::new(launch, runner))
    }

    /// Removes containers whose start failed or was interrupted. Processes end when they are dropped.
    pub(crate) async fn sweep(&self) {
        if let Self::Containers { engine, .. } = self {
            engine.remove_all().await;
        }
    }
}

pub(crate) fn join_address(name: &str, port: u16) -> String {
    if name.contains(':') { format!("[{name}]:{port}") } else { format!("{name}:{port}") }
}
