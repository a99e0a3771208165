//! What one scenario holds of the stack. Its own requests go straight to the broker, past every fault.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, AtomicU32, Ordering},
};

use tokio::sync::{OnceCell, OwnedRwLockReadGuard, OwnedRwLockWriteGuard};

use super::{
    Names, Node, Outgoing, PublishOptions,
    error::{Result, StackError},
    host::Fleet,
    kafka::KafkaShare,
    nats::NatsShare,
    toxiproxy::Proxy,
};
use crate::{
    fault::{BrokerFault, LinkFault},
    history::{Content, FaultId, GroupState, Position},
    policy::Policy,
    sync::lock,
};

/// What a subject's user can lose.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Access {
    Password,
    Source,
    DeadLetter,
}

pub(super) enum Share {
    Kafka(Box<KafkaShare>),
    Nats(Box<NatsShare>),
}

/// Calls the method that both kinds of share have.
macro_rules! on_either {
    ($holding:expr, $($call:tt)+) => {
        match &$holding.share {
            Share::Kafka(share) => share.$($call)+.await,
            Share::Nats(share) => share.$($call)+.await,
        }
    };
}

/// A lease's hold on a broker that this run started.
pub(super) struct Tenure {
    pub(super) fleet: Arc<Fleet>,
    /// Where the subject's traffic goes on each node.
    pub(super) ports: Vec<u16>,
    /// The fleet serves this lease alone, and goes with it.
    is_own: bool,
    turn: Mutex<Option<Turn>>,
}

/// On the Kafka that leases share.
pub(super) enum Turn {
    Alone { _guard: OwnedRwLockWriteGuard<()> },
    Beside { _guard: OwnedRwLockReadGuard<()> },
}

impl Tenure {
    pub(super) fn new(fleet: Arc<Fleet>, ports: Vec<u16>, turn: Option<Turn>) -> Self {
        Self { fleet, ports, is_own: turn.is_none(), turn: turn.into() }
    }

    pub(super) fn is_exclusive(&self) -> bool {
        self.is_own || matches!(*lock(&self.turn), Some(Turn::Alone { .. }))
    }
}

/// A broker, before any proxy stands in front of it.
pub(super) struct Placement {
    pub(super) share: Share,
    /// `None` on a broker that this run did not start.
    pub(super) tenure: Option<Tenure>,
    /// Where Toxiproxy finds each node.
    pub(super) upstreams: Vec<(i32, String)>,
}

/// Everything to give back. The stack keeps it too, for leases that an interrupted run never closes.
pub(super) struct Holding {
    pub(super) share: Share,
    pub(super) tenure: Option<Tenure>,
    proxies: Mutex<Vec<Arc<Proxy>>>,
    released: OnceCell<()>,
}

impl Holding {
    pub(super) fn new(share: Share, tenure: Option<Tenure>, proxies: Vec<Proxy>) -> Self {
        let proxies = proxies.into_iter().map(Arc::new).collect::<Vec<_>>().into();
        Self { share, tenure, proxies, released: OnceCell::new() }
    }

    pub(super) fn proxies(&self) -> Vec<Arc<Proxy>> {
        lock(&self.proxies).clone()
    }

    pub(super) fn is_released(&self) -> bool {
        self.released.initialized()
    }

    pub(super) async fn release(&self) {
        let release = || async {
            for proxy in self.proxies() {
                // The next holder of the port deletes it otherwise.
                let _ = proxy.delete().await;
            }
            lock(&self.proxies).clear();
            match &self.tenure {
                Some(tenure) if tenure.is_own => tenure.fleet.remove().await,
                _ => on_either!(self, delete()),
            }
            self.tenure.iter().for_each(|tenure| *lock(&tenure.turn) = None);
        };
        self.released.get_or_init(release).await;
    }
}

pub(crate) struct Lease {
    pub(super) holding: Arc<Holding>,
    names: Names,
    nodes: Vec<Node>,
    /// The broker is killed, or a node is and the others have yet to take over.
    pub(super) killed: AtomicBool,
    pub(super) kills: AtomicU32,
}

impl Lease {
    /// Creates the topics or streams, and the user.
    pub(super) async fn open(holding: Arc<Holding>, names: Names, nodes: Vec<Node>, partitions: i32) -> Result<Self> {
        let lease = Self { holding, names, nodes, killed: AtomicBool::new(false), kills: AtomicU32::new(0) };
        let created = match &lease.holding.share {
            Share::Kafka(share) => share.create(partitions).await,
            Share::Nats(share) => share.create().await,
        };
        match lease.explained(created).await {
            Ok(()) => Ok(lease),
            Err(error) => {
                lease.close().await;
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
        self.explained(on_either!(self.holding, publish(&messages, options))).await
    }

    /// The default state if the group or durable does not exist, and an error while the broker is killed.
    pub(crate) async fn observe(&self, group: &str) -> Result<GroupState> {
        self.explained(on_either!(self.holding, observe(group))).await
    }

    /// Per partition, the first offset still held and one past the last.
    pub(crate) async fn stored(&self) -> Result<Vec<(Position, i64)>> {
        self.explained(on_either!(self.holding, stored())).await
    }

    pub(crate) async fn dead_letters(&self) -> Result<Vec<Content>> {
        self.explained(on_either!(self.holding, dead_letters())).await
    }

    /// Raises the source's partition count to this.
    pub(crate) async fn grow(&self, partitions: i32) -> Result<()> {
        match &self.holding.share {
            Share::Kafka(share) => self.explained(share.grow(partitions).await).await,
            Share::Nats(_) => Err(StackError::Unsupported("a NATS stream has no partitions".into())),
        }
    }

    /// Kafka has nothing to create: a group exists once it is joined.
    pub(crate) async fn create_durable(&self, name: &str, policy: &Policy) -> Result<()> {
        match &self.holding.share {
            Share::Kafka(_) => Ok(()),
            Share::Nats(share) => self.explained(share.create_durable(name, policy).await).await,
        }
    }

    /// Deletes all that the source holds.
    pub(crate) async fn truncate(&self) -> Result<()> {
        self.explained(on_either!(self.holding, truncate())).await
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
        on_either!(self.holding, set_withdrawn(access, active))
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
        match self.explained(on_either!(self.holding, ping())).await {
            Err(error) if self.kills.load(Ordering::SeqCst) == kills => Err(error.unreachable("the broker", REMEDY)),
            _ => Ok(()),
        }
    }

    /// A server's death explains more than the failed request does.
    pub(super) async fn explained<T>(&self, outcome: Result<T>) -> Result<T> {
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
