//! The servers that make up one broker. They find each other on 127.0.0.1, on every backend.

use std::path::{Path, PathBuf};

use futures::future::{join_all, try_join_all};

use super::{launch::Launch, launcher::Host, server::Server};
use crate::rig::{error::Result, tool::Tool};

pub(crate) struct Fleet {
    pub(crate) servers: Vec<Server>,
    /// An idle container whose network the servers' containers share. Unlike a network of the engine's, it keeps
    /// addresses the same through restarts, and is cleaned up as any container is.
    anchor: Option<Server>,
}

impl Fleet {
    pub(crate) async fn launch(host: &Host, launches: Vec<Launch>) -> Result<Self> {
        let anchor = match launches.as_slice() {
            [first, _, ..] if matches!(host, Host::Containers { .. }) => {
                let (tool, arguments, log) =
                    (Tool::Toxiproxy, vec!["-host=127.0.0.1".into()], first.log.with_extension("anchor.log"));
                let ports = launches.iter().flat_map(|launch| launch.ports.clone()).collect();
                Some(
                    host.launch(Launch { tool, arguments, environment: &[], config: String::new(), ports, log })
                        .await?,
                )
            }
            _ => None,
        };
        let servers =
            try_join_all(launches.into_iter().map(|launch| host.launch_beside(launch, anchor.as_ref()))).await?;
        Ok(Self { servers, anchor })
    }

    /// Where Toxiproxy finds this port of a server.
    pub(crate) async fn upstream(&self, server: usize, port: u16) -> Result<String> {
        self.anchor.as_ref().unwrap_or(&self.servers[server]).upstream(port).await
    }

    /// An error if a server ended without being told to.
    pub(crate) async fn alive(&self) -> Result<()> {
        try_join_all(self.servers.iter().map(Server::alive)).await.map(drop)
    }

    pub(crate) async fn ready<T, F: Future<Output = Result<T>>>(&self, probe: impl Fn() -> F) -> Result<T> {
        self.servers[0].ready_with(&self.servers, probe).await
    }

    /// Starts the servers that were stopped, and tells whether there were any.
    pub(crate) async fn start_again(&self) -> Result<bool> {
        let stopped = self.servers.iter().filter(|server| server.is_stopped());
        Ok(!try_join_all(stopped.map(Server::start_again)).await?.is_empty())
    }

    pub(crate) async fn remove(&self) {
        join_all(self.servers.iter().map(Server::remove)).await;
        join_all(self.anchor.iter().map(Server::remove)).await;
    }
}

/// `NAME.log` for a single server, and `NAME-1.log` and so on in a cluster.
pub(crate) fn log_file(folder: &Path, name: &str, index: usize, count: usize) -> PathBuf {
    folder.join(if count == 1 { format!("{name}.log") } else { format!("{name}-{}.log", index + 1) })
}
