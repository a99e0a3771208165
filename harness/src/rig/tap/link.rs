//! What a connection knows of its scenario and process, and its way into the history.

use std::{
    collections::{HashMap, HashSet},
    net::SocketAddr,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering},
    },
    time::Duration,
};

use tokio::sync::mpsc::WeakUnboundedSender;
use tokio_util::sync::CancellationToken;

use super::{config::TapConfig, limits, memo::Memo, order::Order, request_faults::RequestFaults};
use crate::{
    model::{Action, Closer, Event, FaultId, Kept, MessageId, ProcessId, Request, Timer, Usage, Weakness, Wire},
    sync::lock,
};

/// What all of a tap's connections share.
pub(crate) struct Scene {
    pub(crate) config: TapConfig,
    pub(crate) request_faults: Mutex<RequestFaults>,
    pub(crate) memo: Memo,
    pub(crate) expects_resets: AtomicBool,
    pub(crate) is_password_revoked: AtomicBool,
    connections: AtomicU64,
    requests: AtomicU64,
}

impl Scene {
    pub(crate) fn new(config: TapConfig) -> Self {
        // A scenario's two taps write one history.
        let first = if config.is_downstream { 1 << 40 } else { 1 };
        Self {
            config,
            request_faults: Mutex::default(),
            memo: Memo::default(),
            expects_resets: AtomicBool::new(false),
            is_password_revoked: AtomicBool::new(false),
            connections: AtomicU64::new(first),
            requests: AtomicU64::new(first),
        }
    }
}

/// What one process's connections share.
pub(crate) struct Process {
    pub(crate) id: ProcessId,
    pub(crate) group: String,
    /// Its own listeners, by node id.
    pub(crate) listeners: Vec<(i32, SocketAddr)>,
    pub(crate) buffered: AtomicUsize,
    pub(crate) memo: Memo,
    pub(crate) last_heard: Mutex<Duration>,
    latest: Mutex<Latest>,
}

impl Process {
    pub(crate) fn new(id: ProcessId, group: &str, listeners: Vec<(i32, SocketAddr)>) -> Self {
        Self {
            id,
            group: group.to_owned(),
            listeners,
            buffered: AtomicUsize::default(),
            memo: Memo::default(),
            last_heard: Mutex::default(),
            latest: Mutex::default(),
        }
    }
}

/// The last of each event that is left out when it repeats.
#[derive(Default)]
struct Latest {
    fetched: HashMap<i32, i64>,
    consumer: Option<Wire>,
    timers: HashMap<Timer, u64>,
    names: HashSet<(Usage, String, Option<MessageId>)>,
    pushed: Option<bool>,
    has_named_a_client: bool,
    choices: HashSet<(Kept, Option<Weakness>)>,
}

impl Latest {
    /// Whether the number of such events does not grow with the number of messages.
    fn is_landmark(&mut self, wire: &Wire) -> bool {
        match wire {
            Wire::Fetched { from } => !self.fetched.contains_key(&from.partition) && self.is_news(wire),
            Wire::ForwardSent { .. } | Wire::ForwardPlaced { .. } => false,
            Wire::Delivered { .. } | Wire::SettlementSent { .. } | Wire::DeadLetterSent { .. } => false,
            Wire::Nak { .. } | Wire::InProgress { .. } => false,
            Wire::Tampered { .. } | Wire::Answered { .. } | Wire::Passed { .. } => false,
            _ => self.is_news(wire),
        }
    }

    fn is_news(&mut self, wire: &Wire) -> bool {
        match wire {
            Wire::Fetched { from } => {
                if self.fetched.len() > limits::ENTRIES {
                    self.fetched.clear();
                }
                self.fetched.insert(from.partition, from.offset) != Some(from.offset)
            }
            Wire::Delivered { first, .. } => {
                self.fetched.remove(&first.partition);
                true
            }
            Wire::Assigned { .. } => {
                self.fetched.clear();
                true
            }
            Wire::Named { usage, name, message } => {
                self.names.len() < limits::NAMES && self.names.insert((*usage, name.clone(), *message))
            }
            Wire::Client { .. } => !std::mem::replace(&mut self.has_named_a_client, true),
            Wire::Durability { of, weakness } => self.choices.insert((*of, *weakness)),
            Wire::Pushed { is_shared } => self.pushed.replace(*is_shared) != Some(*is_shared),
            Wire::Consumer { .. } => self.consumer.replace(wire.clone()).as_ref() != Some(wire),
            Wire::Timer { timer, ms } => {
                let longest = self.timers.entry(*timer).or_default();
                std::mem::replace(longest, (*ms).max(*longest)) < *ms
            }
            _ => true,
        }
    }
}

pub(crate) struct Link {
    pub(crate) scene: Arc<Scene>,
    pub(crate) process: Arc<Process>,
    pub(crate) node: i32,
    pub(crate) opened: Duration,
    connection: u64,
    disconnected: AtomicBool,
    ended: CancellationToken,
    pub(super) orders: OnceLock<WeakUnboundedSender<Order>>,
    out_of_scope: AtomicBool,
}

impl Link {
    pub(crate) fn connect(scene: Arc<Scene>, process: Arc<Process>, node: i32) -> Arc<Self> {
        let link = Self {
            connection: scene.connections.fetch_add(1, Ordering::Relaxed),
            opened: scene.config.recorder.now(),
            scene,
            process,
            node,
            disconnected: AtomicBool::new(false),
            ended: CancellationToken::new(),
            orders: OnceLock::new(),
            out_of_scope: AtomicBool::new(false),
        };
        link.hear();
        link.record(Wire::Connected { node });
        Arc::new(link)
    }

    pub(crate) fn config(&self) -> &TapConfig {
        &self.scene.config
    }

    /// Notes a sign of life from the process.
    pub(crate) fn hear(&self) {
        *lock(&self.process.last_heard) = self.config().recorder.now();
    }

    pub(crate) fn record(&self, wire: Wire) {
        let is_contact = matches!(wire, Wire::Connected { .. } | Wire::Disconnected { .. } | Wire::Garbage { .. });
        if is_contact && self.config().is_downstream {
            return;
        }
        let mut latest = lock(&self.process.latest);
        let wanted = if self.config().bulk { latest.is_landmark(&wire) } else { latest.is_news(&wire) };
        if wanted {
            self.config().recorder.record(Event::Wire { process: self.process.id, connection: self.connection, wire });
        }
    }

    /// Records a settlement or a write under a fresh request id, and returns the id.
    pub(crate) fn record_request(&self, wire: impl FnOnce(u64) -> Wire) -> u64 {
        let request = self.scene.requests.fetch_add(1, Ordering::Relaxed);
        self.record(wire(request));
        request
    }

    pub(crate) fn note_name(&self, usage: Usage, name: &str, message: Option<MessageId>) {
        if self.config().surveys && (1..=limits::NAME_BYTES).contains(&name.len()) {
            self.record(Wire::Named { usage, name: name.to_owned(), message });
        }
    }

    pub(crate) fn out_of_scope(&self, reason: String) {
        if !self.out_of_scope.swap(true, Ordering::Relaxed) {
            self.record(Wire::OutOfScope { reason });
        }
    }

    /// Only the first to end the connection is recorded.
    pub(crate) fn disconnect(&self, by: Closer) {
        if !self.disconnected.swap(true, Ordering::Relaxed) {
            self.record(Wire::Disconnected { by });
            self.ended.cancel();
        }
    }

    pub(crate) async fn ended(&self) {
        self.ended.cancelled().await;
    }

    /// Resets the connection.
    pub(crate) fn cut(&self) {
        // One that has ended needs no order.
        let _ = self.orders.get().and_then(WeakUnboundedSender::upgrade).map(|orders| orders.send(Order::Reset));
    }

    pub(crate) async fn healed(&self, id: FaultId) {
        let mut changes = self.config().recorder.changes();
        while lock(&self.scene.request_faults).is_armed(id) && changes.changed().await.is_ok() {}
    }

    pub(crate) fn is_live(&self) -> bool {
        !self.disconnected.load(Ordering::Relaxed)
    }

    pub(crate) fn fire(&self, id: FaultId) {
        self.config().recorder.record(Event::FaultFired { id, process: self.process.id });
    }

    /// Fires a request fault whose action `applies`, if one is armed. The caller must then carry it out.
    pub(crate) fn claim(&self, request: Request, applies: impl Fn(Action) -> bool) -> Option<(FaultId, Action)> {
        let mut faults = lock(&self.scene.request_faults);
        // Fired under the lock, so that it is recorded before healing returns.
        faults.claim(self.process.id, request, applies).inspect(|(id, _)| self.fire(*id))
    }
}
