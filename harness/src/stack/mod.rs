//! The real brokers and Toxiproxy behind a run, leased out to its scenarios.

mod backend;
mod bare;
mod doctor;
mod error;
mod host;
mod kafka;
mod lease;
mod nats;
mod nodes;
mod outage;
mod port;
mod request;
mod supply;
#[cfg(test)]
mod tests;
mod tool;
mod toxiproxy;

use std::{
    net::SocketAddr,
    path::PathBuf,
    sync::{Arc, Mutex},
};

pub(crate) use backend::Attach;
pub use backend::{Backend, UnknownBackend};
pub use bare::BareBroker;
pub(crate) use doctor::*;
pub(crate) use error::StackError;
use futures::future::join_all;
pub(crate) use lease::Lease;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
pub use nodes::Nodes;
pub(crate) use port::Port;
pub(crate) use request::*;

use self::{
    error::Result,
    host::Host,
    lease::{Holding, Placement},
    supply::Supply,
    tool::Tool,
    toxiproxy::Proxies,
};
use crate::{Broker, sync::lock};

/// Takes lines of progress, such as what is being fetched.
pub(crate) type Notify = Arc<dyn Fn(&str) + Send + Sync>;

pub(crate) struct StackOptions {
    pub(crate) backend: Backend,
    pub(crate) attach: Option<Attach>,
    /// Of the brokers that are started.
    pub(crate) nodes: Nodes,
    /// The folder for the logs of shared servers.
    pub(crate) logs: PathBuf,
    pub(crate) notify: Notify,
}

pub(crate) struct Stack {
    description: String,
    supply: Supply,
    proxies: Proxies,
    /// `None` if this run starts no server at all.
    host: Option<Arc<Host>>,
    holdings: Mutex<Vec<Arc<Holding>>>,
}

impl Stack {
    /// Returns once NATS scenarios can start. Kafka may still be starting, and its leases wait for it.
    pub(crate) async fn start(options: StackOptions, brokers: &[Broker]) -> Result<Self> {
        raise_open_file_limit();
        let StackOptions { backend, attach, nodes, logs, notify } = options;
        let (host, supply, description) = match attach {
            None => {
                let needed = |tool: &Tool| *tool == Tool::Toxiproxy || brokers.iter().any(|&own| *tool == own.into());
                let tools: Vec<_> = Tool::ALL.into_iter().filter(needed).collect();
                let host = Arc::new(Host::prepare(backend, &tools, &notify).await?);
                let description =
                    format!("{}{}", host.description(), if nodes.is_cluster() { "; 3 nodes each" } else { "" });
                (host.clone(), Supply::start(host, brokers, nodes, &logs, &notify), description)
            }
            Some(Attach::Brokers { kafka, nats }) => {
                let host = Arc::new(Host::prepare(backend, &[Tool::Toxiproxy], &notify).await?);
                let kafka = kafka.filter(|_| brokers.contains(&Broker::Kafka));
                let nats = nats.filter(|_| brokers.contains(&Broker::Nats));
                let (supply, found) = Supply::named(&host, kafka.as_deref(), nats.as_deref()).await?;
                let description = format!("attached: {found}; {}", host.description());
                (host, supply, description)
            }
            Some(Attach::Compose) => {
                let (supply, proxies) = Supply::compose(brokers).await?;
                let description = "attached: the Compose stack".to_owned();
                return Ok(Self { description, supply, proxies, host: None, holdings: Mutex::default() });
            }
        };
        match Proxies::start(host.clone(), &logs).await {
            Ok(proxies) => Ok(Self { description, supply, proxies, host: Some(host), holdings: Mutex::default() }),
            Err(error) => {
                supply.stop().await;
                host.sweep().await;
                Err(error)
            }
        }
    }

    /// The backend and the versions, in one line.
    pub(crate) fn description(&self) -> String {
        self.description.clone()
    }

    /// Returns once the lease's topics or streams, and its user, all work.
    pub(crate) async fn lease(&self, request: LeaseRequest) -> Result<Lease> {
        let names = Names::unique(&request);
        let Placement { share, tenure, upstreams } = self.supply.place(&request, &names).await?;
        let (mut nodes, mut proxies) = (Vec::new(), Vec::new());
        for (id, upstream) in upstreams {
            let proxy = self.proxies.open(&upstream).await?;
            nodes.push(Node { id, address: proxy.address() });
            proxies.push(proxy);
        }
        let holding = Arc::new(Holding::new(share, tenure, proxies));
        {
            let mut holdings = lock(&self.holdings);
            holdings.retain(|holding| !holding.is_released());
            holdings.push(holding.clone());
        }
        Lease::open(holding, names, nodes, request.partitions).await
    }

    /// A proxy in front of any server. Nothing keeps its port from a lease.
    pub(crate) async fn proxy_to(&self, server: SocketAddr) -> Result<SocketAddr> {
        Ok(self.proxies.open(&server.to_string()).await?.address())
    }

    /// Also gives back the leases that were never closed.
    pub(crate) async fn stop(&self) {
        let holdings = std::mem::take(&mut *lock(&self.holdings));
        join_all(holdings.iter().map(|holding| holding.release())).await;
        tokio::join!(self.supply.stop(), self.proxies.stop());
        if let Some(host) = &self.host {
            host.sweep().await;
        }
    }
}

/// Forty scenarios need more than the 256 files of macOS or the 1024 of Linux. Servers inherit the new limit.
fn raise_open_file_limit() {
    // macOS refuses more than 10240, whatever its hard limit says.
    let wanted = if cfg!(target_os = "macos") { 10_240 } else { 65_536 };
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        // A run with few jobs works under the old limit too.
        let _ = setrlimit(Resource::RLIMIT_NOFILE, soft.max(hard.min(wanted)), hard);
    }
}
