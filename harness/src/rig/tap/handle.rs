//! What the runner can have a tap do.

use std::{
    io,
    net::SocketAddr,
    sync::{Arc, Mutex, atomic::Ordering},
    time::Duration,
};

use futures::future::join_all;
use tokio::time::timeout;

use super::{config::TapConfig, link::Scene, order::Order, protocol::Dialect, switchboard::Switchboard};
use crate::{
    model::{ConnectionFault, FaultId, ProcessId, RequestFault},
    sync::lock,
};

/// How long the system gets to close a dead process's sockets.
const LAST_BYTES: Duration = Duration::from_secs(6);
/// How long its connections then get to end by themselves, and to end by force.
const DRAIN_STAGES: [(Order, Duration); 2] =
    [(Order::Drain, Duration::from_millis(1800)), (Order::Reset, Duration::from_millis(200))];

/// One scenario's tap. Dropping it ends every listener, connection and task.
pub(crate) struct Tap {
    scene: Arc<Scene>,
    switchboard: Arc<Mutex<Switchboard>>,
}

impl Tap {
    pub(crate) fn new(dialect: Dialect, config: TapConfig) -> Self {
        let scene = Arc::new(Scene::new(config));
        Self { switchboard: Switchboard::new(dialect, Arc::clone(&scene)), scene }
    }

    /// Opens one listener per node for this process alone, which is how connections are attributed.
    pub(crate) async fn open(&self, process: ProcessId, group: &str) -> io::Result<Vec<SocketAddr>> {
        lock(&self.switchboard).open(process, group)
    }

    /// In effect for any byte that arrives after it returns. `None` aims it at every process, later ones included.
    pub(crate) fn inject_connection(
        &self,
        id: FaultId,
        fault: ConnectionFault,
        process: Option<ProcessId>,
    ) -> io::Result<()> {
        lock(&self.switchboard).inject(id, fault, process)
    }

    pub(crate) fn inject_request(&self, id: FaultId, fault: RequestFault, process: Option<ProcessId>) {
        lock(&self.scene.request_faults).arm(id, fault, process);
    }

    /// Whether this throttle had to let a reply pass, since its version cannot carry a pause.
    pub(crate) fn met_old_version(&self, id: FaultId) -> bool {
        lock(&self.scene.request_faults).met_old_version(id)
    }

    /// Ends the fault and lets go of whatever it holds.
    pub(crate) fn heal(&self, id: FaultId) -> io::Result<()> {
        // Disarmed first, so that nothing is held after the connections were told to let go.
        lock(&self.scene.request_faults).disarm(id);
        lock(&self.switchboard).heal(id)
    }

    /// While Toxiproxy resets connections, the end of one is passed on as a reset, even if it arrives as a close.
    /// It does for old connections, and for all of them behind Docker's userland proxy.
    pub(crate) fn expect_resets(&self, expected: bool) {
        self.scene.expects_resets.store(expected, Ordering::Relaxed);
    }

    /// For a broker that cannot change a password while it runs: the subject's is spoilt on its way there.
    pub(crate) fn revoke_password(&self, revoked: bool) {
        self.scene.is_password_revoked.store(revoked, Ordering::Relaxed);
    }

    /// When the process last connected or sent anything.
    pub(crate) fn last_heard(&self, process: ProcessId) -> Duration {
        lock(&self.switchboard).last_heard(process)
    }

    /// Returns once a dead process's connections are recorded to their end. False if something still held one open.
    pub(crate) async fn hear_out(&self, process: ProcessId) -> bool {
        let connections = lock(&self.switchboard).connections_of(process);
        let mut changes = self.scene.config.recorder.changes();
        let hung_up = changes.wait_for(|()| connections.iter().all(|(link, _)| !link.is_live()));
        timeout(LAST_BYTES, hung_up).await.is_ok()
    }

    /// Hears a dead process out, and returns once what it had sent is forwarded and its connections are closed.
    pub(crate) async fn drain(&self, process: ProcessId) -> bool {
        let connections = lock(&self.switchboard).connections_of(process);
        let is_dead = self.hear_out(process).await;
        for (order, patience) in DRAIN_STAGES {
            let told = connections.iter().filter(|(_, orders)| orders.send(order).is_ok());
            if timeout(patience, join_all(told.map(|(_, orders)| orders.closed()))).await.is_ok() {
                break;
            }
        }
        is_dead
    }
}
