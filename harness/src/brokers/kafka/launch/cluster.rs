//! Starts a Kafka of one node or three, and says how to reach one whoever started it.

use std::{path::Path, sync::Arc};

use tokio::sync::RwLock;

use crate::{
    brokers::{
        kafka::admin::{Client, Listener},
        login::PLAIN_LOGIN,
        request::FIRST_NODE,
    },
    model::Nodes,
    rig::{
        Port, Result, Tool,
        host::{Fleet, Host, Launch, log_file},
    },
};

/// After a kill, the controller moves a node's leaders, and lets it back in, only when its session has run out.
const SHORT_SESSION: &str = "broker.session.timeout.ms=5000\n";

pub(crate) struct Cluster {
    pub(crate) plain: Vec<Listener>,
    /// Empty if Ackid cannot create users.
    pub(crate) scram: Vec<Listener>,
    /// `None` if this run did not start it.
    pub(crate) fleet: Option<Arc<Fleet>>,
    /// Bookings share it, but one that stops nodes has it alone.
    pub(crate) turns: Arc<RwLock<()>>,
}

pub(crate) enum Life {
    ToBeKilled,
    /// The logs of the earlier ones, which have died, are kept.
    Shared {
        earlier: usize,
    },
}

/// A node's plain, SCRAM and controller ports.
type Ports = [Arc<Port>; 3];

impl Cluster {
    pub(crate) fn attached(plain: Vec<Listener>, scram: Vec<Listener>) -> Self {
        Self { plain, scram, fleet: None, turns: Arc::default() }
    }

    pub(crate) async fn start(host: &Host, logs: &Path, nodes: Nodes, life: Life) -> Result<Self> {
        let will_be_killed = matches!(life, Life::ToBeKilled);
        let earlier_logs = if let Life::Shared { earlier } = life { earlier * nodes.count() } else { 0 };
        let free = |_| Ok([Port::free()?, Port::free()?, Port::free()?].map(Arc::new));
        let ports = (0..nodes.count()).map(free).collect::<Result<Vec<Ports>>>()?;
        let launches = ports.iter().enumerate().map(|(index, own)| Launch {
            tool: Tool::Kafka,
            arguments: vec!["-c".into(), include_str!("start.sh").into()],
            environment: &[],
            config: config(host, &ports, index) + if will_be_killed || nodes.is_cluster() { SHORT_SESSION } else { "" },
            ports: own.to_vec(),
            log: log_file(logs, "kafka", earlier_logs + index, earlier_logs + ports.len()),
        });
        let fleet = Arc::new(Fleet::launch(host, launches.collect()).await?);
        let mut cluster = Self { fleet: Some(fleet.clone()), ..Self::attached(Vec::new(), Vec::new()) };
        for (index, [plain, scram, _]) in ports.iter().enumerate() {
            for (listeners, port) in [(&mut cluster.plain, plain), (&mut cluster.scram, scram)] {
                let (address, upstream) = (port.address().to_string(), fleet.upstream(index, port.number()).await?);
                listeners.push(Listener { node: FIRST_NODE + index as i32, address, upstream });
            }
        }
        cluster.await_whole(&fleet).await?;
        Ok(cluster)
    }

    /// A cluster that the user names, of any number of nodes.
    pub(crate) async fn discover(host: &Host, bootstrap: &str) -> Result<Self> {
        let nodes = Client::new(bootstrap).nodes().await?.into_iter();
        let listener = |(node, name, port): (i32, String, u16)| Listener {
            node,
            address: bootstrap.to_owned(),
            upstream: host.route_to(&name, port),
        };
        Ok(Self::attached(nodes.map(listener).collect(), Vec::new()))
    }

    /// An error if a node that this run started has ended without being told to.
    pub(crate) async fn alive(&self) -> Result<()> {
        if let Some(fleet) = &self.fleet { fleet.alive().await } else { Ok(()) }
    }

    /// Brings back the nodes that a booking, cut short, has left stopped.
    pub(crate) async fn restore(&self, fleet: &Fleet) -> Result<()> {
        let _alone = self.turns.write().await;
        if fleet.start_again().await? { self.await_whole(fleet).await } else { Ok(()) }
    }

    pub(crate) fn client(&self) -> Client {
        Client::of(self.plain.iter().map(|listener| listener.address.clone()).collect())
    }

    async fn await_whole(&self, fleet: &Fleet) -> Result<()> {
        let client = self.client();
        // Kafka creates its two internal topics on first use, and this has it do so side by side.
        tokio::try_join!(fleet.ready(|| client.whole(&[])), fleet.ready(|| client.serves_transactions())).map(drop)
    }
}

fn config(host: &Host, all: &[Ports], index: usize) -> String {
    let [plain, scram, controller] = all[index].each_ref().map(|port| port.number());
    let voters: Vec<_> = (FIRST_NODE..).zip(all).map(|(id, [_, _, port])| format!("{id}@{}", port.address())).collect();
    let interface = host.interface();
    format!(
        "{}{}node.id={}\n\
         listeners=PLAIN://{interface}:{plain},SCRAM://{interface}:{scram},CONTROLLER://127.0.0.1:{controller}\n\
         advertised.listeners=PLAIN://127.0.0.1:{plain},SCRAM://127.0.0.1:{scram}\n\
         controller.quorum.voters={}\n\
         sasl.enabled.mechanisms=SCRAM-SHA-256,SCRAM-SHA-512,PLAIN\n\
         listener.name.scram.plain.sasl.jaas.config=\
         org.apache.kafka.common.security.plain.PlainLoginModule required user_{}=\"{}\";\n",
        include_str!("server.properties"),
        if all.len() > 1 { include_str!("cluster.properties") } else { "" },
        FIRST_NODE + index as i32,
        voters.join(","),
        PLAIN_LOGIN.username,
        PLAIN_LOGIN.password,
    )
}
