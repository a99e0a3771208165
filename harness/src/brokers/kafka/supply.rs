//! Where a run's Kafka comes from. Its bookings share one cluster, unless they need their own.

use std::{net::SocketAddr, path::Path, sync::Arc, time::Instant};

use async_trait::async_trait;
use futures::{
    FutureExt,
    future::{self, BoxFuture, Shared},
};
use tokio::task::AbortHandle;

use super::{
    admin::{Client, Listener, mechanism},
    launch::Cluster,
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
        Context, Notify, Result, StackError,
        host::{Fleet, Host},
        tap::Dialect,
        within,
    },
};

pub(crate) struct KafkaDriver;

struct KafkaSupply {
    /// `None` if the cluster is attached to.
    host: Option<Arc<Host>>,
    nodes: Nodes,
    /// It may still be starting.
    shared: Shared<BoxFuture<'static, Result<Arc<Cluster>>>>,
    starting: Option<AbortHandle>,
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
        let (own_host, logs, notify) = (host.clone(), logs.to_owned(), notify.clone());
        notify("starting Kafka");
        let task = tokio::spawn(async move {
            let began = Instant::now();
            let cluster = Cluster::start(&own_host, &logs, nodes, false).await?;
            notify(&format!("Kafka is ready ({:.1} s)", began.elapsed().as_secs_f32()));
            Ok(Arc::new(cluster))
        });
        let starting = Some(task.abort_handle());
        let shared = task.map(|ended| ended.to("start Kafka")?).boxed().shared();
        Box::new(KafkaSupply { host: Some(host), nodes, shared, starting })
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
    let shared = future::ok(Arc::new(cluster)).boxed().shared();
    Box::new(KafkaSupply { host: None, nodes: Nodes::default(), shared, starting: None })
}

#[async_trait]
impl Supply for KafkaSupply {
    async fn place(&self, request: &BookingRequest, names: &Names) -> Result<Placement> {
        // Three more nodes cost too much for each scenario that kills one, so those take turns on the shared cluster.
        let is_own = request.own_broker && !self.nodes.is_cluster();
        let cluster = match self.host.as_ref().filter(|_| is_own) {
            Some(host) => Arc::new(Cluster::start(host, &request.logs, self.nodes, true).await?),
            None => self.shared.clone().await?,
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
        if let Ok(cluster) = self.shared.clone().await
            && let Some(fleet) = &cluster.fleet
        {
            fleet.remove().await;
        }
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
