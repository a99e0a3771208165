//! Starts a Kafka of one node or three, and says how to reach one whoever started it.

use std::{path::Path, sync::Arc};

use tokio::sync::RwLock;

use super::client::Client;
use crate::stack::{
    Nodes, Port,
    error::Result,
    host::{Fleet, Host, Launch, log_file},
    tool::Tool,
};

/// The first node's id. The others follow.
pub(in crate::stack) const NODE_ID: i32 = 1;
/// After a kill, the controller moves a node's leaders, and lets it back in, only when its session has run out.
const SHORT_SESSION: &str = "broker.session.timeout.ms=5000\n";

pub(in crate::stack) struct Cluster {
    pub(in crate::stack) plain: Vec<Listener>,
    /// Empty if Ackid cannot create users.
    pub(in crate::stack) scram: Vec<Listener>,
    /// `None` if this run did not start it.
    pub(in crate::stack) fleet: Option<Arc<Fleet>>,
    /// Leases share it, but one that stops nodes has it alone.
    pub(in crate::stack) turns: Arc<RwLock<()>>,
}

/// One node's.
pub(in crate::stack) struct Listener {
    pub(in crate::stack) node: i32,
    pub(in crate::stack) address: String,
    /// Where Toxiproxy finds it.
    pub(in crate::stack) upstream: String,
}

/// A node's plain, SCRAM and controller ports.
type Ports = [Arc<Port>; 3];

impl Cluster {
    pub(in crate::stack) fn attached(plain: Vec<Listener>, scram: Vec<Listener>) -> Self {
        Self { plain, scram, fleet: None, turns: Arc::default() }
    }

    pub(in crate::stack) async fn start(host: &Host, logs: &Path, nodes: Nodes, will_be_killed: bool) -> Result<Self> {
        let free = |_| Ok([Port::free()?, Port::free()?, Port::free()?].map(Arc::new));
        let ports = (0..nodes.count()).map(free).collect::<Result<Vec<Ports>>>()?;
        let launches = ports.iter().enumerate().map(|(index, own)| Launch {
            tool: Tool::Kafka,
            arguments: vec!["-c".into(), include_str!("start.sh").into()],
            environment: &[],
            config: config(host, &ports, index) + if will_be_killed || nodes.is_cluster() { SHORT_SESSION } else { "" },
            ports: own.to_vec(),
            log: log_file(logs, "kafka", index, ports.len()),
        });
        let fleet = Arc::new(Fleet::launch(host, launches.collect()).await?);
        let mut cluster = Self { fleet: Some(fleet.clone()), ..Self::attached(Vec::new(), Vec::new()) };
        for (index, [plain, scram, _]) in ports.iter().enumerate() {
            for (listeners, port) in [(&mut cluster.plain, plain), (&mut cluster.scram, scram)] {
                let (address, upstream) = (port.address().to_string(), fleet.upstream(index, port.number()).await?);
                listeners.push(Listener { node: NODE_ID + index as i32, address, upstream });
            }
        }
        cluster.await_whole(&fleet).await?;
        Ok(cluster)
    }

    /// A cluster that the user names, of any number of nodes.
    pub(in crate::stack) async fn discover(host: &Host, bootstrap: &str) -> Result<Self> {
        let nodes = Client::new(bootstrap).nodes().await?.into_iter();
        let listener = |(node, name, port): (i32, String, u16)| Listener {
            node,
            address: bootstrap.to_owned(),
            upstream: host.route_to(&name, port),
        };
        Ok(Self::attached(nodes.map(listener).collect(), Vec::new()))
    }

    /// Brings back the nodes that a lease, cut short, has left stopped.
    pub(in crate::stack) async fn restore(&self, fleet: &Fleet) -> Result<()> {
        let _alone = self.turns.write().await;
        if fleet.start_again().await? { self.await_whole(fleet).await } else { Ok(()) }
    }

    pub(super) fn client(&self) -> Client {
        Client::of(self.plain.iter().map(|listener| listener.address.clone()).collect())
    }

    async fn await_whole(&self, fleet: &Fleet) -> Result<()> {
        let client = self.client();
        fleet.ready(|| client.whole(&[])).await
    }
}

fn config(host: &Host, all: &[Ports], index: usize) -> String {
    let [plain, scram, controller] = all[index].each_ref().map(|port| port.number());
    let voters: Vec<_> = (NODE_ID..).zip(all).map(|(id, [_, _, port])| format!("{id}@{}", port.address())).collect();
    let interface = host.interface();
    format!(
        "{}{}node.id={}\n\
         listeners=PLAIN://{interface}:{plain},SCRAM://{interface}:{scram},CONTROLLER://127.0.0.1:{controller}\n\
         advertised.listeners=PLAIN://127.0.0.1:{plain},SCRAM://127.0.0.1:{scram}\n\
         controller.quorum.voters={}\n",
        include_str!("server.properties"),
        if all.len() > 1 { include_str!("cluster.properties") } else { "" },
        NODE_ID + index as i32,
        voters.join(","),
    )
}
