//! Keeps each process's listeners and connections, and applies connection faults to them.

use std::{
    collections::BTreeMap,
    future::poll_fn,
    io,
    net::SocketAddr,
    sync::{Arc, Mutex, Weak},
    task::{Poll, ready},
    time::Duration,
};

use tokio::{
    net::TcpStream,
    runtime::Handle,
    sync::mpsc::{self, UnboundedSender},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    door::Door,
    limits::{self, within},
    link::{Link, Process, Scene},
    order::{Holder, Order},
    protocol::Dialect,
    relay,
    socket::Stream,
};
use crate::{
    model::{Closer, ConnectionFault, FaultId, ProcessId, Wire},
    sync::lock,
};

/// Accepting fails while the harness is out of descriptors, and must not spin meanwhile.
const ACCEPT_PAUSE: Duration = Duration::from_millis(10);

pub(crate) struct Switchboard {
    this: Weak<Mutex<Self>>,
    dialect: Dialect,
    scene: Arc<Scene>,
    lines: BTreeMap<ProcessId, Line>,
    lasting: Vec<Lasting>,
}

/// A connection fault that needs healing.
struct Lasting {
    id: FaultId,
    fault: ConnectionFault,
    process: Option<ProcessId>,
}

impl Lasting {
    fn is(&self, fault: ConnectionFault, process: ProcessId) -> bool {
        self.fault == fault && self.process.is_none_or(|aim| aim == process)
    }
}

/// One process's part of the tap.
struct Line {
    dialect: Dialect,
    scene: Arc<Scene>,
    process: Arc<Process>,
    runtime: Handle,
    /// In the order of the configured nodes.
    doors: Vec<Door>,
    connections: Vec<Connection>,
}

struct Connection {
    link: Arc<Link>,
    orders: UnboundedSender<Order>,
    /// A fault has ended it, though its task may not know yet.
    doomed: bool,
    _task: AbortOnDropHandle<()>,
}

impl Connection {
    fn is_live(&self) -> bool {
        !self.doomed && self.link.is_live()
    }

    fn tell(&self, order: Order) {
        // A connection that has ended needs no orders.
        let _ = self.orders.send(order);
    }
}

impl Switchboard {
    pub(crate) fn new(dialect: Dialect, scene: Arc<Scene>) -> Arc<Mutex<Self>> {
        Arc::new_cyclic(|this| {
            Mutex::new(Self { this: this.clone(), dialect, scene, lines: BTreeMap::new(), lasting: Vec::new() })
        })
    }

    pub(crate) fn open(&mut self, id: ProcessId, group: &str) -> io::Result<Vec<SocketAddr>> {
        let nodes = self.scene.config.upstream.iter().map(|(node, _)| *node);
        let doors =
            nodes.clone().map(|_| Door::reserve(self.scene.config.reach.interface)).collect::<io::Result<Vec<_>>>()?;
        let addresses: Vec<_> = doors.iter().map(|door| door.address).collect();
        let process = Arc::new(Process::new(id, group, nodes.zip(addresses.clone()).collect()));
        let scene = Arc::clone(&self.scene);
        self.lines.insert(
            id,
            Line {
                dialect: self.dialect.clone(),
                scene,
                process,
                runtime: Handle::current(),
                doors,
                connections: Vec::new(),
            },
        );
        self.set_doors()?;
        Ok(addresses)
    }

    pub(crate) fn inject(&mut self, id: FaultId, fault: ConnectionFault, process: Option<ProcessId>) -> io::Result<()> {
        let aimed = |line: &&mut Line| process.is_none_or(|aim| aim == line.process.id);
        self.lines.values_mut().filter(aimed).for_each(|line| line.admit_waiting(&self.lasting));
        if fault.is_lasting() {
            self.lasting.push(Lasting { id, fault, process });
            // Before the resets, so that a quick reconnect is refused.
            self.set_doors()?;
        }
        let order = match fault {
            ConnectionFault::Reset | ConnectionFault::Refuse | ConnectionFault::ResetOnConnect => Order::Reset,
            ConnectionFault::UntrustedCertificate | ConnectionFault::WithdrawCertificate => Order::Reset,
            ConnectionFault::Close => Order::Close,
            ConnectionFault::HalfOpen => Order::HalfOpen,
            ConnectionFault::Hold => Order::Hold(id),
        };
        let connections = self.lines.values_mut().filter(aimed).flat_map(|line| &mut line.connections);
        for connection in connections.filter(|connection| connection.is_live()) {
            // A hold fires when it has something to hold, and a certificate when it is shown.
            if fault != ConnectionFault::Hold && !fault.is_about_certificates() {
                connection.link.fire(id);
            }
            connection.doomed = matches!(order, Order::Reset | Order::Close);
            connection.tell(order);
        }
        Ok(())
    }

    pub(crate) fn heal(&mut self, id: FaultId) -> io::Result<()> {
        self.lines.values_mut().for_each(|line| line.admit_waiting(&self.lasting));
        self.lasting.retain(|lasting| lasting.id != id);
        self.lines
            .values()
            .flat_map(|line| &line.connections)
            .for_each(|connection| connection.tell(Order::Release(Holder::Fault(id))));
        self.set_doors()
    }

    pub(crate) fn connections_of(&mut self, process: ProcessId) -> Vec<(Arc<Link>, UnboundedSender<Order>)> {
        let Some(line) = self.lines.get_mut(&process) else { return Vec::new() };
        line.admit_waiting(&self.lasting);
        line.connections.iter().map(|connection| (Arc::clone(&connection.link), connection.orders.clone())).collect()
    }

    pub(crate) fn last_heard(&self, process: ProcessId) -> Duration {
        self.lines.get(&process).map_or(Duration::ZERO, |line| *lock(&line.process.last_heard))
    }

    /// Makes every door listen or refuse, as the lasting faults have it.
    fn set_doors(&mut self) -> io::Result<()> {
        for (&process, line) in &mut self.lines {
            let _runtime = line.runtime.enter();
            let refused = self.lasting.iter().any(|lasting| lasting.is(ConnectionFault::Refuse, process));
            for (index, door) in line.doors.iter_mut().enumerate() {
                if refused {
                    door.refuse();
                } else {
                    door.listen(|| AbortOnDropHandle::new(tokio::spawn(accept(self.this.clone(), process, index))))?;
                }
            }
        }
        Ok(())
    }
}

impl Line {
    /// To the subject these are connected already, so a fault or a drain must not miss them.
    fn admit_waiting(&mut self, lasting: &[Lasting]) {
        let runtime = self.runtime.clone();
        let _runtime = runtime.enter();
        for index in 0..self.doors.len() {
            for stream in self.doors[index].waiting() {
                if let Ok(stream) = stream.set_nonblocking(true).and_then(|()| TcpStream::from_std(stream)) {
                    self.admit(stream, index, lasting);
                }
            }
        }
    }

    fn admit(&mut self, stream: TcpStream, door: usize, lasting: &[Lasting]) {
        let (node, upstream) = self.scene.config.upstream[door];
        let link = Link::connect(Arc::clone(&self.scene), Arc::clone(&self.process), node);
        let process = self.process.id;
        let in_force = |fault| lasting.iter().filter(move |lasting| lasting.is(fault, process));
        self.connections.retain(|connection| !connection.orders.is_closed());
        let live = self.connections.iter().filter(|connection| connection.is_live()).count();
        if let Some(reset) = in_force(ConnectionFault::ResetOnConnect).next() {
            link.fire(reset.id);
        } else if let Err(error) = within(live + 1, limits::CONNECTIONS_PER_PROCESS, "the number of connections") {
            link.record(Wire::Garbage { reason: error.to_string() });
        } else {
            // Ended connections linger, and a subject that churns must not pile them up.
            if self.connections.len() - live >= limits::CONNECTIONS_PER_PROCESS
                && let Some(oldest) = self.connections.iter().position(|connection| !connection.link.is_live())
            {
                self.connections.remove(oldest);
            }
            // It fails only on a connection that is gone, which the relay finds out.
            let _ = stream.set_nodelay(true);
            let (orders, inbox) = mpsc::unbounded_channel();
            link.orders.get_or_init(|| orders.downgrade());
            for hold in in_force(ConnectionFault::Hold) {
                let _ = orders.send(Order::Hold(hold.id));
            }
            let spoilers = lasting.iter().filter(|one| one.fault.is_about_certificates() && one.is(one.fault, process));
            let spoiler = spoilers.map(|one| (one.id, one.fault)).next();
            let task = self.runtime.spawn(relay::run(
                self.dialect.clone(),
                Arc::clone(&link),
                stream,
                upstream,
                spoiler,
                inbox,
            ));
            self.connections.push(Connection { link, orders, doomed: false, _task: AbortOnDropHandle::new(task) });
            return;
        }
        link.disconnect(Closer::Tap);
        stream.reset_on_drop();
    }
}

/// Accepts under the switchboard's lock, so that no connection is ever between the backlog and the list.
async fn accept(switchboard: Weak<Mutex<Switchboard>>, process: ProcessId, door: usize) {
    loop {
        let accepted = poll_fn(|context| {
            let Some(switchboard) = switchboard.upgrade() else { return Poll::Pending };
            let Switchboard { lines, lasting, .. } = &mut *lock(&switchboard);
            let Some(line) = lines.get_mut(&process) else { return Poll::Pending };
            let stream = ready!(line.doors[door].poll_accept(context))?;
            line.admit(stream, door, lasting);
            Poll::Ready(io::Result::Ok(()))
        });
        if accepted.await.is_err() {
            tokio::time::sleep(ACCEPT_PAUSE).await;
        }
    }
}
