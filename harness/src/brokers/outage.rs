//! Stops the broker behind a booking, or one of its nodes, and brings it back.

use std::{ops::Range, sync::atomic::Ordering, time::Instant};

use futures::future::try_join_all;
use nix::sys::signal::Signal;

use super::{booking::Booking, tenure::Tenure};
use crate::{
    model::{FaultId, LinkFault, Role},
    rig::{Result, StackError},
};

impl Booking {
    fn control(&self) -> Result<&Tenure> {
        let alone = self.holding.tenure.as_ref().filter(|tenure| tenure.is_exclusive());
        alone.ok_or_else(|| StackError::Unsupported("killing a broker needs one that no one else uses".into()))
    }

    /// The index of the node that has this role for the group.
    pub(crate) async fn find_node(&self, role: Role, group: &str) -> Result<usize> {
        self.explained(self.holding.share.find(role, group).await).await
    }

    /// Ends as any link fault does.
    pub(crate) async fn cut_off(&self, id: FaultId, node: usize) -> Result<()> {
        self.explained(self.holding.proxies()[node].begin(id, &LinkFault::Silence).await).await
    }

    pub(crate) async fn kill_broker(&self) -> Result<()> {
        let signal = self.holding.share.kill_signal();
        self.disconnect(0..self.nodes().len()).await?;
        try_join_all(self.control()?.fleet.servers.iter().map(|server| server.stop(signal))).await.map(drop)
    }

    /// A node that is stopped `gently` hands over what it leads, and its clients see it do so.
    pub(crate) async fn stop_node(&self, node: usize, gently: bool) -> Result<()> {
        self.holding.share.avoid(Some(node));
        self.expect_silence();
        self.control()?.fleet.servers[node].stop(if gently { Signal::SIGTERM } else { Signal::SIGKILL }).await?;
        self.disconnect(node..node + 1).await
    }

    async fn disconnect(&self, nodes: Range<usize>) -> Result<()> {
        self.control()?;
        self.expect_silence();
        try_join_all(self.holding.proxies()[nodes].iter().map(|proxy| proxy.redirect(None))).await.map(drop)
    }

    /// Returns once the nodes that are up serve the booking and these groups, and are in sync.
    pub(crate) async fn await_service(&self, groups: &[String]) -> Result<()> {
        let since = Instant::now();
        let probe = || self.holding.share.serving(groups, since);
        self.control()?.fleet.ready(probe).await?;
        self.killed.store(false, Ordering::SeqCst);
        Ok(())
    }

    /// Starts whatever was stopped, with its data.
    pub(crate) async fn revive(&self, groups: &[String]) -> Result<()> {
        let (Tenure { fleet, ports, .. }, proxies) = (self.control()?, self.holding.proxies());
        let stopped: Vec<_> = (0..ports.len()).filter(|&node| fleet.servers[node].is_stopped()).collect();
        fleet.start_again().await?;
        self.holding.share.avoid(None);
        self.await_service(groups).await?;
        for node in stopped {
            proxies[node].redirect(Some(&fleet.upstream(node, ports[node]).await?)).await?;
        }
        Ok(())
    }
}
