//! A broker with no booking and no proxy, for tests that set up their own topics, streams and server limits.

use std::{any::Any, error::Error, net::SocketAddr, sync::Arc};

use crate::{
    brokers::{
        kafka::{Cluster, Life},
        nats::probe,
    },
    model::Nodes,
    rig::{
        Backend, Folder, Notify, Port, Tool,
        host::{CONFIG_FILE, Host, Launch},
    },
};

/// A local server that runs for as long as this lives.
pub struct BareBroker {
    /// Where it takes clients.
    pub address: SocketAddr,
    _parts: Box<dyn Any + Send + Sync>,
}

impl BareBroker {
    /// One node, as scenarios get it.
    pub async fn kafka() -> Result<Self, Box<dyn Error>> {
        let (host, logs) = prepare(Tool::Kafka).await?;
        let cluster = Cluster::start(&host, logs.path(), Nodes::default(), Life::Shared { earlier: 0 }).await?;
        Ok(Self { address: cluster.plain[0].address.parse()?, _parts: Box::new((cluster, logs)) })
    }

    /// `settings` are lines of the server's configuration. They must turn JetStream on, and let in a client that has
    /// no login.
    pub async fn nats(settings: &str) -> Result<Self, Box<dyn Error>> {
        let (host, logs) = prepare(Tool::Nats).await?;
        let port = Arc::new(Port::free()?);
        let address = port.address();
        let launch = Launch {
            tool: Tool::Nats,
            arguments: ["--config", CONFIG_FILE, "--store_dir", "data"].map(Into::into).into(),
            environment: &[],
            config: format!("listen: {address}\n{settings}\n"),
            ports: vec![port],
            log: logs.path().join("nats.log"),
        };
        let (server, probed) = (host.launch(launch).await?, address.to_string());
        server.ready(|| probe(&probed)).await?;
        Ok(Self { address, _parts: Box::new((server, logs)) })
    }
}

async fn prepare(tool: Tool) -> Result<(Host, Folder), Box<dyn Error>> {
    let notify: Notify = Arc::new(|text| eprintln!("{text}"));
    Ok((Host::prepare(Backend::Local, &[tool], &notify).await?, Folder::new()?))
}
