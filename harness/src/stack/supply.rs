//! Where a run's brokers come from: started for it, or attached to.

use std::{
    net::SocketAddr,
    ops::RangeInclusive,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use async_nats::ServerAddr;
use futures::{
    FutureExt,
    future::{self, BoxFuture, Shared, try_join_all},
};
use tokio::task::AbortHandle;

use super::{
    LeaseRequest, Names, Nodes, Notify,
    error::{Context, Result, StackError, within},
    host::{Fleet, Host, join_address},
    kafka::{Client, Cluster, KafkaShare, Listener, NODE_ID},
    lease::{Placement, Share, Tenure, Turn},
    nats::{self, NatsShare, OwnServers},
    toxiproxy::{Api, Proxies},
};
use crate::Broker;

// The ports of docker-compose.yml.
const COMPOSE_KAFKA: u16 = 19092;
const COMPOSE_KAFKA_SCRAM: u16 = 19093;
const COMPOSE_NATS: u16 = 14222;
const COMPOSE_TOXIPROXY: u16 = 18474;
const COMPOSE_PROXIES: RangeInclusive<u16> = 18500..=18547;
const COMPOSE_REMEDY: &str = "Start the stack with `docker compose up --wait`, beside Ackid's docker-compose.yml.";

const GREETING: Duration = Duration::from_secs(15);

/// A cluster that may still be starting.
type SoonCluster = Shared<BoxFuture<'static, Result<Arc<Cluster>>>>;

struct SharedNats {
    address: String,
    upstream: String,
}

#[derive(Default)]
pub(super) struct Supply {
    /// `None` if the brokers are attached to.
    host: Option<Arc<Host>>,
    nodes: Nodes,
    kafka: Option<SoonCluster>,
    starting: Option<AbortHandle>,
    nats: Option<SharedNats>,
}

impl Supply {
    /// Returns at once: the shared Kafka starts in the background, and each NATS lease starts its own server.
    pub(super) fn start(host: Arc<Host>, brokers: &[Broker], nodes: Nodes, logs: &Path, notify: &Notify) -> Self {
        let mut supply = Self::default();
        if brokers.contains(&Broker::Kafka) {
            let (host, logs, notify) = (host.clone(), logs.to_owned(), notify.clone());
            notify("starting Kafka");
            let task = tokio::spawn(async move {
                let began = Instant::now();
                let cluster = Cluster::start(&host, &logs, nodes, false).await?;
                notify(&format!("Kafka is ready ({:.1} s)", began.elapsed().as_secs_f32()));
                Ok(Arc::new(cluster))
            });
            supply.starting = Some(task.abort_handle());
            supply.kafka = Some(task.map(|ended| ended.to("start Kafka")?).boxed().shared());
        }
        (supply.host, supply.nodes) = (Some(host), nodes);
        supply
    }

    pub(super) async fn compose(brokers: &[Broker]) -> Result<(Self, Proxies)> {
        let absent = |name, port| {
            move |error: StackError| error.unreachable(format!("Compose's {name} at 127.0.0.1:{port}"), COMPOSE_REMEDY)
        };
        let api = Api::new(([127, 0, 0, 1], COMPOSE_TOXIPROXY).into())?;
        within(GREETING, "connect", api.ping()).await.map_err(absent("Toxiproxy", COMPOSE_TOXIPROXY))?;
        let mut supply = Self::default();
        if brokers.contains(&Broker::Kafka) {
            let [plain, scram] = [COMPOSE_KAFKA, COMPOSE_KAFKA_SCRAM].map(|port| Listener {
                node: NODE_ID,
                address: format!("127.0.0.1:{port}"),
                upstream: format!("kafka:{port}"),
            });
            Client::new(&plain.address).warm_up().await.map_err(absent("Kafka", COMPOSE_KAFKA))?;
            supply.kafka = Some(ready(Cluster::attached(vec![plain], vec![scram])));
        }
        if brokers.contains(&Broker::Nats) {
            let address = format!("127.0.0.1:{COMPOSE_NATS}");
            within(GREETING, "connect", nats::probe(&address)).await.map_err(absent("NATS", COMPOSE_NATS))?;
            supply.nats = Some(SharedNats { address, upstream: format!("nats:{COMPOSE_NATS}") });
        }
        Ok((supply, Proxies::Attached { api, ports: COMPOSE_PROXIES }))
    }

    /// The user's brokers, and a description of them. Toxiproxy will run on this host.
    pub(super) async fn named(host: &Host, kafka: Option<&str>, nats: Option<&str>) -> Result<(Self, String)> {
        let (mut supply, mut found) = (Self::default(), Vec::new());
        if let Some(bootstrap) = kafka {
            const REMEDY: &str = "Give HOST:PORT of a listener that needs neither TLS nor a login.";
            let server = format!("Kafka at {bootstrap}");
            let cluster = within(GREETING, "connect", Cluster::discover(host, bootstrap)).await;
            supply.kafka = Some(ready(cluster.map_err(|error| error.unreachable(&server, REMEDY))?));
            found.push(server);
        }
        if let Some(url) = nats {
            const REMEDY: &str = "Give nats://HOST:PORT of a server with JetStream that needs neither TLS nor a login.";
            // The URL may hold a password, so no message repeats it.
            let plain = |url: &ServerAddr| url.scheme() == "nats" && url.username().or(url.password()).is_none();
            let url = url.parse().ok().filter(plain).ok_or(REMEDY).to("use the NATS URL")?;
            let name = url.host().trim_matches(['[', ']']);
            let address = join_address(name, url.port());
            let server = format!("NATS at {address}");
            let answer = within(GREETING, "connect", nats::probe(&address)).await;
            answer.map_err(|error| error.unreachable(&server, REMEDY))?;
            supply.nats = Some(SharedNats { address, upstream: host.route_to(name, url.port()) });
            found.push(server);
        }
        Ok((supply, found.join(", ")))
    }

    pub(super) async fn place(&self, request: &LeaseRequest, names: &Names) -> Result<Placement> {
        if request.own_broker && self.host.is_none() {
            return Err(unsupported("it kills the broker, which Ackid does only to one that it started"));
        }
        if request.fixed.any() && self.host.is_none() {
            return Err(unsupported("the subject has fixed names, which Ackid uses only on a broker that it started"));
        }
        match request.broker {
            Broker::Kafka => self.place_on_kafka(request, names).await,
            Broker::Nats => self.place_on_nats(request, names).await,
        }
    }

    async fn place_on_kafka(&self, request: &LeaseRequest, names: &Names) -> Result<Placement> {
        // Three more nodes cost too much for each scenario that kills one, so those take turns on the shared cluster.
        let is_own = request.fixed.any() || request.own_broker && !self.nodes.is_cluster();
        let cluster = match (&self.host, &self.kafka) {
            (Some(host), _) if is_own => {
                Arc::new(Cluster::start(host, &request.logs, self.nodes, request.own_broker).await?)
            }
            (_, Some(shared)) => shared.clone().await?,
            (_, None) => return Err(unsupported("this run has no Kafka")),
        };
        let listeners = if request.login { &cluster.scram } else { &cluster.plain };
        if listeners.is_empty() {
            return Err(unsupported(NEEDS_USERS));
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
        Ok(Placement { share: Share::Kafka(Box::new(KafkaShare::new(cluster, names.clone()))), tenure, upstreams })
    }

    async fn place_on_nats(&self, request: &LeaseRequest, names: &Names) -> Result<Placement> {
        let (share, tenure, upstreams) = match (&self.host, &self.nats) {
            (Some(host), _) => {
                let own = OwnServers::start(host, &request.logs, self.nodes, names).await?;
                let (fleet, ports) =
                    (own.fleet.clone(), own.ports.iter().map(|port| port.number()).collect::<Vec<_>>());
                let share = NatsShare::on_own(own, names.clone()).await?;
                let upstreams =
                    try_join_all(ports.iter().enumerate().map(|(index, port)| fleet.upstream(index, *port))).await?;
                (share, Some(Tenure::new(fleet, ports, None)), upstreams)
            }
            (None, None) => return Err(unsupported("this run has no NATS")),
            (None, Some(_)) if request.login => return Err(unsupported(NEEDS_USERS)),
            (None, Some(shared)) => {
                (NatsShare::on_shared(&shared.address, names.clone()).await?, None, vec![shared.upstream.clone()])
            }
        };
        Ok(Placement { share: Share::Nats(Box::new(share)), tenure, upstreams: (NODE_ID..).zip(upstreams).collect() })
    }

    pub(super) async fn stop(&self) {
        if let Some(starting) = &self.starting {
            starting.abort();
        }
        if let Some(kafka) = self.kafka.clone()
            && let Ok(cluster) = kafka.await
            && let Some(fleet) = &cluster.fleet
        {
            fleet.remove().await;
        }
    }
}

async fn take_turn(cluster: &Cluster, fleet: &Fleet, request: &LeaseRequest) -> Result<Turn> {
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

impl Drop for Supply {
    fn drop(&mut self) {
        self.starting.iter().for_each(AbortHandle::abort);
    }
}

const NEEDS_USERS: &str = "it needs a user of its own, which Ackid cannot create on this broker";

fn unsupported(reason: &str) -> StackError {
    StackError::Unsupported(reason.to_owned())
}

fn ready(cluster: Cluster) -> SoonCluster {
    future::ok(Arc::new(cluster)).boxed().shared()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stack::tool::Tool;

    #[test]
    fn the_compose_file_has_the_pinned_images_and_the_expected_ports() {
        let file = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docker-compose.yml")).unwrap();
        let images = Tool::ALL.map(Tool::spec);
        let images = images.map(|spec| format!("${{{}:-{}:{}}}", spec.image_variable, spec.repository, spec.version));
        let ports = [
            format!("{COMPOSE_KAFKA}-{COMPOSE_KAFKA_SCRAM}"),
            format!("{}-{}", COMPOSE_PROXIES.start(), COMPOSE_PROXIES.end()),
            COMPOSE_NATS.to_string(),
            COMPOSE_TOXIPROXY.to_string(),
        ];
        for expected in images.into_iter().chain(ports.map(|ports| format!("- 127.0.0.1:{ports}:{ports}\n"))) {
            assert!(file.contains(&expected), "docker-compose.yml lacks {expected}");
        }
    }
}
