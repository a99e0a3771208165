//! Writes a history as a chain of named events. Each takes a millisecond, and each link leaves its prefix usable.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    judge::verdict::judge,
    model::{Broker, ConnectionFault, Fault, Outcome, Timeouts, *},
};

#[derive(Clone)]
pub(super) struct History {
    pub(super) setup: Setup,
    pub(super) records: Vec<Record>,
    pub(super) messages: BTreeMap<String, Published>,
    /// What the destination holds.
    pub(super) letters: Vec<Content>,
    /// The latest settlement or dead letter.
    pub(super) request: u64,
    pub(super) connection: u64,
    pub(super) now: Duration,
    /// Each process's instance and starting time, by id.
    pub(super) processes: Vec<(String, Duration)>,
    /// The process that acts.
    pub(super) actor: usize,
    generation: i32,
    faults: u32,
}

#[derive(Clone)]
pub(super) struct Published {
    pub(super) content: Content,
    pub(super) position: Position,
    pub(super) deliveries: u32,
    pub(super) calls: Vec<u64>,
}

/// Instance `a` is running. `policy` is what stands between the braces in a scenario file.
pub(super) fn run(broker: Broker, policy: &str) -> History {
    idle(broker, policy).start("a")
}

/// No instance is running.
pub(super) fn idle(broker: Broker, policy: &str) -> History {
    let setup = Setup {
        format: HISTORY_FORMAT,
        scenario: format!("{broker}/area/name"),
        about: String::new(),
        broker,
        subject: "subject".to_owned(),
        inputs: Inputs::only("orders"),
        claims: Claims::default(),
        batches: false,
        group: "group".to_owned(),
        partitions: if broker == Broker::Kafka { 2 } else { 1 },
        policy: toml::from_str(&policy.replace(", ", "\n")).unwrap(),
        departures: Default::default(),
        timeouts: Timeouts::default(),
        targets: Vec::new(),
        waived: Default::default(),
        expectations: BTreeMap::new(),
        supervised: false,
        tls: false,
        random: false,
        headers: Default::default(),
    };
    History {
        records: vec![Record { at: Duration::ZERO, event: Event::Began(Box::new(setup.clone())) }],
        setup,
        messages: BTreeMap::new(),
        letters: Vec::new(),
        request: 0,
        connection: 0,
        now: Duration::ZERO,
        processes: Vec::new(),
        actor: 0,
        generation: 0,
        faults: 0,
    }
}

impl History {
    pub(super) fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut next = self.clone();
        change(&mut next);
        next
    }

    pub(super) fn set(&self, change: impl FnOnce(&mut Setup)) -> Self {
        self.with(|next| {
            change(&mut next.setup);
            next.records[0].event = Event::Began(Box::new(next.setup.clone()));
        })
    }

    pub(super) fn times(&self, count: usize, step: impl Fn(&Self, usize) -> Self) -> Self {
        (0..count).fold(self.clone(), |history, index| step(&history, index))
    }

    pub(super) fn is_kafka(&self) -> bool {
        self.setup.broker == Broker::Kafka
    }

    pub(super) fn process(&self) -> ProcessId {
        ProcessId(self.actor as u32)
    }

    pub(super) fn event(&self, event: Event) -> Self {
        self.with(|next| {
            next.now += Duration::from_millis(1);
            next.records.push(Record { at: next.now, event });
        })
    }

    pub(super) fn wire(&self, wire: Wire) -> Self {
        self.event(Event::Wire { process: self.process(), connection: self.connection, wire })
    }

    pub(super) fn wait_ms(&self, milliseconds: u64) -> Self {
        self.with(|next| next.now += Duration::from_millis(milliseconds))
    }

    pub(super) fn wait(&self, seconds: u64) -> Self {
        self.wait_ms(seconds * 1000)
    }

    /// Time passes, and the harness measures it as a stall of its own.
    pub(super) fn stall(&self, seconds: u64) -> Self {
        self.wait(seconds).event(Event::Stalled { length: Duration::from_secs(seconds) })
    }

    /// The instance starts and asks for work. On Kafka it has yet to be assigned any.
    pub(super) fn launch(&self, instance: &str) -> Self {
        self.launch_in(instance, "group", None)
    }

    pub(super) fn launch_in(&self, instance: &str, group: &str, attempts: Option<u16>) -> Self {
        self.spawn_in(instance, group, attempts).connect()
    }

    /// The instance starts, and does nothing yet.
    pub(super) fn spawn(&self, instance: &str) -> Self {
        self.spawn_in(instance, "group", None)
    }

    fn spawn_in(&self, instance: &str, group: &str, attempts: Option<u16>) -> Self {
        let next = self.with(|next| {
            next.actor = next.processes.len();
            next.processes.push((instance.to_owned(), next.now));
        });
        let (instance, group) = (instance.to_owned(), group.to_owned());
        next.event(Event::Started { process: next.process(), instance, group, attempts })
    }

    /// A connection on which it asks for work.
    pub(super) fn connect(&self) -> Self {
        self.wire(Wire::Connected { node: 1 }).wire(if self.is_kafka() { Wire::Unassigned } else { Wire::Listening })
    }

    /// The instance is back after its connection ended, with no rebalance.
    pub(super) fn reconnect(&self) -> Self {
        let connected = self.wire(Wire::Connected { node: 1 });
        if self.is_kafka() { connected } else { connected.wire(Wire::Listening) }
    }

    /// The instance starts, and has the whole source.
    pub(super) fn start(&self, instance: &str) -> Self {
        let launched = self.launch(instance);
        if self.is_kafka() { launched.rejoin().assign(&[0, 1]) } else { launched }
    }

    /// What follows is done by, or to, this instance.
    pub(super) fn by(&self, instance: &str) -> Self {
        self.with(|next| next.actor = next.processes.iter().rposition(|(name, _)| name == instance).unwrap())
    }

    pub(super) fn rejoin(&self) -> Self {
        self.with(|next| next.generation += 1).wire(Wire::Unassigned)
    }

    pub(super) fn assign(&self, partitions: &[i32]) -> Self {
        let (generation, partitions) = (self.generation, partitions.to_vec());
        self.wire(Wire::Assigned { generation, partitions, protocol: GroupProtocol::Eager })
    }

    pub(super) fn signal(&self, signal: Signal) -> Self {
        self.event(Event::Signalled { process: self.process(), signal })
    }

    pub(super) fn terminate(&self) -> Self {
        self.signal(Signal::Terminate)
    }

    pub(super) fn exit(&self) -> Self {
        self.event(Event::Exited { process: self.process(), status: "exit status: 1".to_owned() })
    }

    /// SIGKILL, and a new process for the same instance.
    pub(super) fn restart(&self) -> Self {
        self.signal(Signal::Kill).exit().start(&self.processes[self.actor].0)
    }

    /// The runner records a missed deadline before it restarts the subject.
    pub(super) fn given_up_if(&self, overdue: bool) -> Self {
        if overdue {
            self.event(Event::GaveUp { reason: "a message was left unresolved".to_owned() })
        } else {
            self.clone()
        }
    }

    /// A fault that has yet to hit anything.
    pub(super) fn arm(&self, fault: Fault) -> Self {
        self.with(|next| next.faults += 1).event(Event::FaultBegan { id: FaultId(self.faults), fault, process: None })
    }

    pub(super) fn inject(&self, fault: Fault) -> Self {
        self.arm(fault).event(Event::FaultFired { id: FaultId(self.faults), process: self.process() })
    }

    pub(super) fn heal(&self) -> Self {
        self.event(Event::FaultEnded { id: FaultId(self.faults - 1) })
    }

    /// The instance's connection is reset once, and it connects again.
    pub(super) fn reset(&self) -> Self {
        self.cut_off().reconnect()
    }

    pub(super) fn cut_off(&self) -> Self {
        self.inject(Fault::Connection(ConnectionFault::Reset)).wire(Wire::Disconnected { by: Closer::Tap }).heal()
    }

    /// The destination is read back, and the scenario ends.
    pub(super) fn end(&self) -> Self {
        self.event(Event::ReadBack { letters: self.letters.clone() }).event(Event::Ended)
    }

    pub(super) fn outcome(&self) -> Outcome {
        judge(&self.setup, &self.records)
    }
}
