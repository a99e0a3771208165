//! What one scenario holds of the stack. Its own requests go straight to the broker, past every fault.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, AtomicU32, Ordering},
};

use tokio::sync::OnceCell;

use super::{
    request::{Names, Node, Outgoing, PublishOptions},
    share::{Access, Share},
    tenure::Tenure,
};
use crate::{
    messages::Catalogue,
    model::{BrokerFault, Content, FaultId, GroupState, LinkFault, MessageId, Policy, Position},
    rig::{Result, StackError, toxiproxy::Proxy},
    sync::lock,
};

/// Everything to give back. The stack keeps it too, for bookings that an interrupted run never closes.
pub(crate) struct Holding {
    pub(crate) share: Box<dyn Share>,
    pub(crate) tenure: Option<Tenure>,
    proxies: Mutex<Vec<Arc<Proxy>>>,
    released: OnceCell<()>,
}

impl Holding {
    pub(crate) fn new(share: Box<dyn Share>, tenure: Option<Tenure>, proxies: Vec<Proxy>) -> Self {
        let proxies = proxies.into_iter().map(Arc::new).collect::<Vec<_>>().into();
        Self { share, tenure, proxies, released: OnceCell::new() }
    }

    pub(crate) fn proxies(&self) -> Vec<Arc<Proxy>> {
        lock(&self.proxies).clone()
    }

    pub(crate) fn is_released(&self) -> bool {
        self.released.initialized()
    }

    pub(crate) async fn release(&self) {
        let release = || async {
            for proxy in self.proxies() {
                // The next holder of the port deletes it otherwise.
                let _ = proxy.delete().await;
            }
            lock(&self.proxies).clear();
            match &self.tenure {
                Some(tenure) if tenure.is_own => tenure.fleet.remove().await,
                _ => self.share.delete().await,
            }
            self.tenure.iter().for_each(|tenure| *lock(&tenure.turn) = None);
        };
        self.released.get_or_init(release).await;
    }
}

pub(crate) struct Booking {
    pub(crate) holding: Arc<Holding>,
    names: Names,
    nodes: Vec<Node>,
    /// The broker is killed, or a node is and the others have yet to take over.
    pub(crate) killed: AtomicBool,
    pub(crate) kills: AtomicU32,
}

impl Booking {
    /// Creates the topics or streams, and the user.
    pub(crate) async fn open(holding: Arc<Holding>, names: Names, nodes: Vec<Node>, partitions: i32) -> Result<Self> {
        let booking = Self { holding, names, nodes, killed: AtomicBool::new(false), kills: AtomicU32::new(0) };
        let created = booking.holding.share.create(partitions).await;
        match booking.explained(created).await {
            Ok(()) => Ok(booking),
            Err(error) => {
                booking.close().await;
                Err(error)
            }
        }
    }

    pub(crate) fn names(&self) -> &Names {
        &self.names
    }

    pub(crate) fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// Stores the messages in order. On Kafka, those of one partition share a batch as far as they fit.
    pub(crate) async fn publish(&self, messages: Vec<Outgoing>, options: PublishOptions) -> Result<Vec<Position>> {
        self.explained(self.holding.share.publish(&messages, options).await).await
    }

    /// Default states if the group or durable does not exist, and an error while the broker is killed.
    pub(crate) async fn observe(&self, group: &str) -> Result<Vec<GroupState>> {
        self.explained(self.holding.share.observe(group).await).await
    }

    /// Per partition, the first offset still held and one past the last.
    pub(crate) async fn stored(&self) -> Result<Vec<(Position, i64)>> {
        self.explained(self.holding.share.stored().await).await
    }

    pub(crate) async fn dead_letters(&self, catalogue: &Catalogue) -> Result<Vec<Content>> {
        self.explained(self.holding.share.dead_letters(catalogue).await).await
    }

    /// One entry for each message that each record names. Those of aborted and open transactions are left out.
    pub(crate) async fn outputs(&self, catalogue: &Catalogue) -> Result<Vec<MessageId>> {
        self.explained(self.holding.share.outputs(catalogue).await).await
    }

    /// Raises the source's partition count to this.
    pub(crate) async fn grow(&self, partitions: i32) -> Result<()> {
        self.explained(self.holding.share.grow(partitions).await).await
    }

    pub(crate) async fn create_group(&self, name: &str, policy: &Policy) -> Result<()> {
        self.explained(self.holding.share.create_group(name, policy).await).await
    }

    /// Deletes all that the source holds.
    pub(crate) async fn truncate(&self) -> Result<()> {
        self.explained(self.holding.share.truncate().await).await
    }

    /// Until they are made again, nothing shows whether the broker is alive.
    pub(crate) async fn delete_sources(&self) -> Result<()> {
        self.expect_silence();
        self.holding.share.delete_sources().await
    }

    pub(crate) async fn create_sources(&self, partitions: i32) -> Result<()> {
        self.killed.store(false, Ordering::SeqCst);
        self.explained(self.holding.share.create_sources(partitions).await).await
    }

    /// Makes the broker forget how far the group has come.
    pub(crate) async fn rewind(&self, group: &str) -> Result<()> {
        self.explained(self.holding.share.rewind(group).await).await
    }

    pub(crate) async fn set_compacting(&self, compacting: bool) -> Result<()> {
        self.explained(self.holding.share.set_compacting(compacting).await).await
    }

    pub(crate) async fn is_compact(&self) -> Result<bool> {
        self.explained(self.holding.share.is_compact().await).await
    }

    pub(super) fn expect_silence(&self) {
        self.killed.store(true, Ordering::SeqCst);
        self.kills.fetch_add(1, Ordering::SeqCst);
    }

    pub(crate) async fn begin_link_fault(&self, id: FaultId, fault: &LinkFault) -> Result<()> {
        for proxy in self.holding.proxies() {
            self.explained(proxy.begin(id, fault).await).await?;
        }
        Ok(())
    }

    pub(crate) async fn end_link_fault(&self, id: FaultId) -> Result<()> {
        for proxy in self.holding.proxies() {
            self.explained(proxy.end(id).await).await?;
        }
        Ok(())
    }

    /// Returns once the fault is in effect.
    pub(crate) async fn begin_broker_fault(&self, fault: BrokerFault) -> Result<()> {
        self.explained(self.set_broker_fault(fault, true).await).await
    }

    /// Returns once the broker is as it was.
    pub(crate) async fn end_broker_fault(&self, fault: BrokerFault) -> Result<()> {
        self.explained(self.set_broker_fault(fault, false).await).await
    }

    async fn set_broker_fault(&self, fault: BrokerFault, active: bool) -> Result<()> {
        let access = match fault {
            BrokerFault::RevokePassword => Access::Password,
            BrokerFault::Deny => Access::Source,
            BrokerFault::DenyDeadLetter => Access::DeadLetter,
            BrokerFault::KillBroker if active => return self.kill_broker().await,
            BrokerFault::KillBroker => return self.revive(&[]).await,
        };
        self.holding.share.set_withdrawn(access, active).await
    }

    /// An error if the broker or Toxiproxy is gone without a fault having asked for it.
    pub(crate) async fn health(&self) -> Result<()> {
        const REMEDY: &str = "See that it is still running, and run again.";
        for proxy in self.holding.proxies() {
            let answer = self.explained(proxy.api.ping().await).await;
            answer.map_err(|error| error.unreachable("Toxiproxy", REMEDY))?;
        }
        // The others would go on answering.
        if let Some(tenure) = self.holding.tenure.as_ref().filter(|tenure| tenure.ports.len() > 1) {
            tenure.fleet.alive().await?;
        }
        let kills = self.kills.load(Ordering::SeqCst);
        if self.killed.load(Ordering::SeqCst) {
            return Ok(());
        }
        match self.explained(self.holding.share.ping().await).await {
            Err(error) if self.kills.load(Ordering::SeqCst) == kills => Err(error.unreachable("the broker", REMEDY)),
            _ => Ok(()),
        }
    }

    /// A server's death explains more than the failed request does.
    pub(crate) async fn explained<T>(&self, outcome: Result<T>) -> Result<T> {
        if matches!(outcome, Err(StackError::Failed { .. })) && !self.killed.load(Ordering::SeqCst) {
            // A dying server closes its sockets a moment before its exit shows.
            tokio::time::sleep(std::time::Duration::from_millis(250)).await;
            if let Some(tenure) = &self.holding.tenure {
                tenure.fleet.alive().await?;
            }
            for proxy in self.holding.proxies() {
                if let Some(server) = &proxy.server {
                    server.alive().await?;
                }
            }
        }
        outcome
    }

    pub(crate) async fn close(self) {
        self.holding.release().await;
    }
}
