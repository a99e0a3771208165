//! The real brokers and Toxiproxy behind a run, booked by its scenarios.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use futures::future::join_all;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use super::{
    booking::{Booking, Holding},
    compose,
    driver::{Placement, Supply},
    registry::driver_of,
    request::{BookingRequest, Names, Node},
};
use crate::{
    model::{Broker, Nodes},
    rig::{Backend, Notify, Result, Site, StackError, Tool, host::Host, toxiproxy::Proxies},
    sync::lock,
};

/// Brokers that already run, to use in place of starting any.
#[derive(Clone, Debug)]
pub(crate) enum Attach {
    /// The stack of `docker-compose.yml`.
    Compose,
    /// The address of each, as its clients take it.
    Brokers(BTreeMap<Broker, String>),
}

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
    supplies: BTreeMap<Broker, Box<dyn Supply>>,
    is_attached: bool,
    pub(super) proxies: Proxies,
    /// `None` if this run starts no server at all.
    pub(super) host: Option<Arc<Host>>,
    site: Site,
    holdings: Mutex<Vec<Arc<Holding>>>,
}

impl Stack {
    /// A broker may still be starting when this returns, and its bookings wait for it.
    pub(crate) async fn start(options: StackOptions, brokers: &[Broker]) -> Result<Self> {
        raise_open_file_limit();
        let StackOptions { backend, attach, nodes, logs, notify } = options;
        let (mut supplies, is_attached) = (BTreeMap::new(), attach.is_some());
        let (host, description) = match attach {
            None => {
                let needed = |tool: &Tool| *tool == Tool::Toxiproxy || brokers.iter().any(|&own| *tool == own.into());
                let tools: Vec<_> = Tool::BASIC.into_iter().filter(needed).collect();
                let host = Arc::new(Host::prepare(backend, &tools, &notify).await?);
                for &broker in brokers {
                    supplies.insert(broker, driver_of(broker).start(host.clone(), nodes, &logs, &notify));
                }
                let size = if nodes.is_cluster() { "; 3 nodes each" } else { "" };
                (Some(host.clone()), format!("{}{size}", host.description()))
            }
            Some(Attach::Brokers(addresses)) => {
                let host = Arc::new(Host::prepare(backend, &[Tool::Toxiproxy], &notify).await?);
                let mut found = Vec::new();
                for (broker, address) in addresses.into_iter().filter(|(broker, _)| brokers.contains(broker)) {
                    let (supply, server) = driver_of(broker).attach(&host, &address).await?;
                    supplies.insert(broker, supply);
                    found.push(server);
                }
                (Some(host.clone()), format!("attached: {}; {}", found.join(", "), host.description()))
            }
            Some(Attach::Compose) => (None, "attached: the Compose stack".to_owned()),
        };
        let proxies = match &host {
            None => {
                let proxies = compose::proxies().await?;
                for &broker in brokers {
                    supplies.insert(broker, driver_of(broker).compose().await?);
                }
                proxies
            }
            Some(host) => match Proxies::start(host.clone(), &logs).await {
                Ok(proxies) => proxies,
                Err(error) => {
                    join_all(supplies.values().map(|supply| supply.stop())).await;
                    host.sweep().await;
                    return Err(error);
                }
            },
        };
        let site = Site { host: host.clone(), logs, notify };
        Ok(Self { description, supplies, is_attached, proxies, host, site, holdings: Mutex::default() })
    }

    /// Where servers other than brokers are to run.
    pub(crate) fn site(&self) -> Site {
        self.site.clone()
    }

    /// The backend and the versions, in one line.
    pub(crate) fn description(&self) -> String {
        self.description.clone()
    }

    /// Returns once the booking's topics or streams, and its user, all work.
    pub(crate) async fn book(&self, request: BookingRequest) -> Result<Booking> {
        let names = Names::unique(&request);
        let Placement { share, tenure, upstreams } = self.supply_for(&request)?.place(&request, &names).await?;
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
        Booking::open(holding, names, nodes, request.partitions).await
    }

    fn supply_for(&self, request: &BookingRequest) -> Result<&dyn Supply> {
        let reason = match self.supplies.get(&request.broker) {
            _ if self.is_attached && request.own_broker => {
                "it kills the broker, which Ackid does only to one that it started".to_owned()
            }
            Some(supply) => return Ok(&**supply),
            None => format!("this run has no {}", request.broker.title()),
        };
        Err(StackError::Unsupported(reason))
    }

    /// Also gives back the bookings that were never closed.
    pub(crate) async fn stop(&self) {
        let holdings = std::mem::take(&mut *lock(&self.holdings));
        join_all(holdings.iter().map(|holding| holding.release())).await;
        tokio::join!(join_all(self.supplies.values().map(|supply| supply.stop())), self.proxies.stop());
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
