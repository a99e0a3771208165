//! Where a run's Kafka comes from. Its bookings share one cluster, unless they need their own.

use std::{net::SocketAddr, path::Path, sync::Arc, time::Instant};

use async_trait::async_trait;
use futures::{
    FutureExt,
    future::{self, BoxFuture, join_all},
};
use tokio::task::AbortHandle;

use super::{
    admin::{Client, Listener, mechanism},
    launch::{Cluster, Life},
    share::KafkaShare,
    wire::dialect,
};
use crate::{
    brokers::{
        compose,
        driver::{Driver, GREETING, NEEDS_USERS, Placement, Supply},
        request::{BookingRequest, FIRST_NODE, Names},
        tenure::{Tenure, Turn},
    },
    model::{LoginMethod, Nodes},
    rig::{
        Context, Notify, Result, Shared, Site, StackError,
        host::{Fleet, Host},
        tap::Dialect,
        within,
    },
};

pub(crate) struct KafkaDriver;

struct KafkaSupply {
    /// `None` if the cluster is attached to.
    site: Option<Site>,
    nodes: Nodes,
    /// It may still be starting.
    first: future::Shared<BoxFuture<'static, Result<Arc<Cluster>>>>,
    starting: Option<AbortHandle>,
    shared: Shared<Cluster>,
}

#[async_trait]
impl Driver for KafkaDriver {
    fn dialect(&self) -> Dialect {
        dialect()
    }

    fn scheme(&self) -> &'static str {
        ""
    }

    fn mechanism(&self, method: LoginMethod) -> Option<&'static str> {
        Some(mechanism(method))
    }

    fn start(&self, host: Arc<Host>, nodes: Nodes, logs: &Path, notify: &Notify) -> Box<dyn Supply> {
        let (logs, notify) = (logs.to_owned(), notify.clone());
        let site = Some(Site { host: Some(host.clone()), logs: logs.clone(), notify: notify.clone() });
        notify("starting Kafka");
        let task = tokio::spawn(async move {
            let began = Instant::now();
            let cluster = Cluster::start(&host, &logs, nodes, Life::Shared { earlier: 0 }).await?;
            notify(&format!("Kafka is ready ({:.1} s)", began.elapsed().as_secs_f32()));
            Ok(Arc::new(cluster))
        });
        let starting = Some(task.abort_handle());
        let first = task.map(|ended| ended.to("start Kafka")?).boxed().shared();
        Box::new(KafkaSupply { site, nodes, first, starting, shared: Shared::default() })
    }

    async fn compose(&self) -> Result<Box<dyn Supply>> {
        let [plain, scram] = compose::KAFKA_PORTS.map(|port| Listener {
            node: FIRST_NODE,
            address: format!("127.0.0.1:{port}"),
            upstream: format!("kafka:{port}"),
        });
        Client::new(&plain.address).warm_up().await.map_err(compose::absent("Kafka", compose::KAFKA_PORTS[0]))?;
        Ok(attached(Cluster::attached(vec![plain], vec![scram])))
    }

    async fn attach(&self, host: &Host, bootstrap: &str) -> Result<(Box<dyn Supply>, String)> {
        const REMEDY: &str = "Give HOST:PORT of a listener that needs neither TLS nor a login.";
        let server = format!("Kafka at {bootstrap}");
        let cluster = within(GREETING, "connect", Cluster::discover(host, bootstrap)).await;
        Ok((attached(cluster.map_err(|error| error.unreachable(&server, REMEDY))?), server))
    }
}

fn attached(cluster: Cluster) -> Box<dyn Supply> {
    let first = future::ok(Arc::new(cluster)).boxed().shared();
    Box::new(KafkaSupply { site: None, nodes: Nodes::default(), first, starting: None, shared: Shared::default() })
}

impl KafkaSupply {
    async fn start_shared(&self, earlier: usize) -> Result<Arc<Cluster>> {
        let Some(Site { host: Some(host), logs, notify }) = self.site.as_ref().filter(|_| earlier > 0) else {
            return self.first.clone().await;
        };
        notify("Kafka died; starting it again for the scenarios that remain");
        Cluster::start(host, logs, self.nodes, Life::Shared { earlier }).await.map(Arc::new)
    }
}

#[async_trait]
impl Supply for KafkaSupply {
    async fn place(&self, request: &BookingRequest, names: &Names) -> Result<Placement> {
        // Three more nodes cost too much for each scenario that kills one, so those take turns on the shared cluster.
        let is_own = request.own_broker && !self.nodes.is_cluster();
        let cluster = match self.site.as_ref().and_then(|site| site.host.as_ref()).filter(|_| is_own) {
            Some(host) => Arc::new(Cluster::start(host, &request.logs, self.nodes, Life::ToBeKilled).await?),
            None => {
                self.shared.get(|earlier| self.start_shared(earlier), |own| async move { own.alive().await }).await?
            }
        };
        let listeners = if request.login.is_some() { &cluster.scram } else { &cluster.plain };
        if listeners.is_empty() || request.login == Some(LoginMethod::Plain) && cluster.fleet.is_none() {
            return Err(StackError::Unsupported(NEEDS_USERS.into()));
        }
        let tenure = match cluster.fleet.clone() {
            Some(fleet) => {
                let ports = listeners.iter().map(|listener| listener.address.parse::<SocketAddr>().map(|it| it.port()));
                let ports = ports.collect::<std::result::Result<_, _>>().to("read Kafka's address")?;
                let turn = if is_own { None } else { Some(take_turn(&cluster, &fleet, request).await?) };
                Some(Tenure::new(fleet, ports, turn))
            }
            None => None,
        };
        let upstreams = listeners.iter().map(|listener| (listener.node, listener.upstream.clone())).collect();
        Ok(Placement { share: Box::new(KafkaShare::new(cluster, names)), tenure, upstreams })
    }

    async fn stop(&self) {
        self.starting.iter().for_each(AbortHandle::abort);
        let clusters: Vec<_> = self.first.clone().await.into_iter().chain(self.shared.all().await).collect();
        join_all(clusters.iter().flat_map(|cluster| &cluster.fleet).map(|fleet| fleet.remove())).await;
    }
}

impl Drop for KafkaSupply {
    fn drop(&mut self) {
        self.starting.iter().for_each(AbortHandle::abort);
    }
}

async fn take_turn(cluster: &Cluster, fleet: &Fleet, request: &BookingRequest) -> Result<Turn> {
    let turns = || cluster.turns.clone();
    loop {
        let turn = match request.own_broker {
            true => Turn::Alone { _guard: turns().write_owned().await },
            false => Turn::Beside { _guard: turns().read_owned().await },
        };
        if !fleet.servers.iter().any(|server| server.is_stopped()) {
            return Ok(turn);
        }
        drop(turn);
        cluster.restore(fleet).await?;
    }
}
