//! Hands out proxies. A container's ports are fixed when it is created, so a Toxiproxy comes with a set of ports, and
//! another starts when those are all in use.

use std::{
    ops::RangeInclusive,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use futures::future::join_all;
use tokio::{sync::Mutex, time::sleep};

use super::{api::Api, proxy::Proxy};
use crate::rig::{
    error::{Result, within},
    host::{Host, Launch, Server},
    port::Port,
    tool::Tool,
};

/// Each published port makes a container slower to start and to remove.
const PORTS_EACH: usize = 16;
/// How long to wait for other scenarios to give back one of a fixed set of ports.
const TURN: Duration = Duration::from_secs(30 * 60);

pub(crate) enum Proxies {
    Started {
        host: Arc<Host>,
        logs: PathBuf,
        instances: Mutex<Vec<Instance>>,
    },
    /// A Toxiproxy that already runs in a container, and that other runs may be using too.
    Attached {
        api: Api,
        ports: RangeInclusive<u16>,
    },
}

impl Proxies {
    pub(crate) async fn start(host: Arc<Host>, logs: &Path) -> Result<Self> {
        let first = Instance::start(&host, logs.join("toxiproxy.log")).await?;
        Ok(Self::Started { host, logs: logs.to_owned(), instances: Mutex::new(vec![first]) })
    }

    pub(crate) async fn open(&self, upstream: &str) -> Result<Proxy> {
        let (proxy, interface) = match self {
            Self::Started { host, logs, instances } => {
                let mut instances = instances.lock().await;
                'vacancy: loop {
                    for instance in instances.iter() {
                        // One that has died spoils the scenarios that were using it, and no later ones.
                        if let Some(proxy) = instance.vacancy()
                            && instance.server.alive().await.is_ok()
                        {
                            break 'vacancy (proxy, host.interface());
                        }
                    }
                    let log = logs.join(format!("toxiproxy-{}.log", instances.len() + 1));
                    instances.push(Instance::start(host, log).await?);
                }
            }
            Self::Attached { api, ports } => {
                let claim = async {
                    loop {
                        match ports.clone().find_map(Port::claim) {
                            Some(port) => return Ok(Arc::new(port)),
                            None => sleep(Duration::from_millis(200)).await,
                        }
                    }
                };
                let port = within(TURN, "get one of Toxiproxy's ports", claim).await?;
                (Proxy { api: api.clone(), server: None, port }, "0.0.0.0")
            }
        };
        let created = proxy.create(interface, upstream).await;
        if let (Err(_), Some(server)) = (&created, &proxy.server) {
            server.alive().await?;
        }
        created.map(|()| proxy)
    }

    pub(crate) async fn stop(&self) {
        if let Self::Started { instances, .. } = self {
            join_all(instances.lock().await.iter().map(|instance| instance.server.remove())).await;
        }
    }
}

pub(crate) struct Instance {
    api: Api,
    server: Arc<Server>,
    ports: Vec<Arc<Port>>,
    /// How many hold a port that no proxy holds.
    idle_holders: usize,
}

impl Instance {
    async fn start(host: &Host, log: PathBuf) -> Result<Self> {
        let control = Arc::new(Port::free()?);
        let api = Api::new(control.address())?;
        let ports = (0..PORTS_EACH).map(|_| Port::free().map(Arc::new)).collect::<Result<Vec<_>>>()?;
        let launch = Launch {
            tool: Tool::Toxiproxy,
            arguments: vec![format!("-host={}", host.interface()), format!("-port={}", control.number())],
            environment: &[("LOG_LEVEL", "error")],
            config: String::new(),
            ports: ports.iter().cloned().chain([control]).collect(),
            log,
        };
        let server = Arc::new(host.launch(launch).await?);
        server.ready(|| api.ping()).await?;
        Ok(Self { api, server, idle_holders: Arc::strong_count(&ports[0]), ports })
    }

    fn vacancy(&self) -> Option<Proxy> {
        let port = self.ports.iter().find(|port| Arc::strong_count(port) == self.idle_holders)?;
        Some(Proxy { api: self.api.clone(), server: Some(self.server.clone()), port: port.clone() })
    }
}
