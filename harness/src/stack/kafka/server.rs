//! Starts a Kafka broker, and says how to reach one whoever started it.

use std::{path::Path, sync::Arc};

use super::client::Client;
use crate::stack::{
    Port,
    error::Result,
    host::{Host, Launch, Server},
    tool::Tool,
};

pub(in crate::stack) const NODE_ID: i32 = 1;
/// After a kill, the controller refuses the restarted broker until its former session has run out.
const SHORT_SESSION: &str = "broker.session.timeout.ms=5000\n";

pub(in crate::stack) struct Cluster {
    /// A plain listener.
    pub(in crate::stack) bootstrap: String,
    /// Where Toxiproxy finds each node's plain listener.
    pub(in crate::stack) upstreams: Vec<(i32, String)>,
    pub(in crate::stack) scram: Option<ScramListener>,
    /// `None` if this run did not start it.
    pub(in crate::stack) server: Option<Arc<Server>>,
}

pub(in crate::stack) struct ScramListener {
    pub(in crate::stack) address: String,
    pub(in crate::stack) upstream: String,
}

impl Cluster {
    pub(in crate::stack) async fn start(host: &Host, logs: &Path, will_be_killed: bool) -> Result<Self> {
        let ports = [Port::free()?, Port::free()?, Port::free()?].map(Arc::new);
        let [plain, scram, controller] = ports.each_ref().map(|port| port.number());
        let interface = host.interface();
        let config = format!(
            "{}listeners=PLAIN://{interface}:{plain},SCRAM://{interface}:{scram},CONTROLLER://127.0.0.1:{controller}\n\
             advertised.listeners=PLAIN://127.0.0.1:{plain},SCRAM://127.0.0.1:{scram}\n\
             controller.quorum.voters={NODE_ID}@127.0.0.1:{controller}\n{}",
            include_str!("server.properties"),
            if will_be_killed { SHORT_SESSION } else { "" },
        );
        let launch = Launch {
            tool: Tool::Kafka,
            arguments: vec!["-c".into(), include_str!("start.sh").into()],
            environment: &[],
            config,
            ports: ports.into(),
            log: logs.join("kafka.log"),
        };
        let server = Arc::new(host.launch(launch).await?);
        let bootstrap = format!("127.0.0.1:{plain}");
        let client = Client::new(&bootstrap);
        server.ready(|| client.warm_up()).await?;
        Ok(Self {
            bootstrap,
            upstreams: vec![(NODE_ID, server.upstream(plain).await?)],
            scram: Some(ScramListener {
                address: format!("127.0.0.1:{scram}"),
                upstream: server.upstream(scram).await?,
            }),
            server: Some(server),
        })
    }

    /// A cluster that the user names, of any number of nodes.
    pub(in crate::stack) async fn discover(host: &Host, bootstrap: &str) -> Result<Self> {
        let nodes = Client::new(bootstrap).nodes().await?;
        let upstreams = nodes.iter().map(|(id, name, port)| (*id, host.route_to(name, *port))).collect();
        Ok(Self { bootstrap: bootstrap.to_owned(), upstreams, scram: None, server: None })
    }
}
