//! Walks a scenario's steps without running them, to refuse those that cannot work.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    definition::Scenario,
    message::Publish,
    need::Need,
    script::Reply,
    step::{Await, Awaited, Healing, Start, Step},
    turns::Turns,
};
use crate::model::{
    Action, Broker, BrokerFault, ConnectionFault, Fault, OperatorFault, Request, RequestFault, Role, Signal,
};

const MAX_STEPS: usize = 1000;
const MAX_TURNS: u32 = 1000;
const MAX_PLAYED_STEPS: u64 = 20_000;
const MAX_MESSAGES: u64 = 5000;
const MAX_BODY_BYTES: usize = 950_000;
/// Leaves room for a huge key and a huge header.
const MAX_ODD_BODY_BYTES: usize = 800_000;
const MAX_TOTAL_BYTES: u64 = 512 << 20;
const MAX_INSTANCES: usize = 26;

/// Gives the names that are published, or the index of a step that cannot work and why.
pub(super) fn validate(scenario: &Scenario) -> Result<BTreeSet<String>, (usize, String)> {
    let (mut validator, turns) = (Validator::new(scenario), Turns::of(&scenario.steps));
    let marker = turns.opening.len();
    if scenario.steps.len() > MAX_STEPS {
        return Err((MAX_STEPS, "a scenario may have 1,000 steps at most".to_owned()));
    }
    if marker < scenario.steps.len() && (!(1..=MAX_TURNS).contains(&turns.count) || turns.sum(|_| 1) > MAX_PLAYED_STEPS)
    {
        return Err((marker, "`repeat` takes 1 to 1,000 turns, with 20,000 steps in all".to_owned()));
    }
    let repeated = (1..=turns.count).flat_map(|turn| (marker + 1..).zip(turns.steps(turn)));
    let mut awaited = Vec::new();
    for (index, step) in turns.opening.iter().cloned().enumerate().chain(repeated) {
        validator.step(&step).map_err(|cause| (index, cause))?;
        if let Step::Publish(publish) = step {
            awaited.extend(publish.after.map(|name| (index, name)));
        }
    }
    match awaited.into_iter().find(|(_, name)| !validator.names.contains(name)) {
        Some((index, name)) => Err((index, format!("no step publishes {name:?}"))),
        None => Ok(validator.names),
    }
}

struct Validator<'a> {
    scenario: &'a Scenario,
    names: BTreeSet<String>,
    running: BTreeSet<String>,
    started: BTreeSet<String>,
    partitions: i32,
    messages: u64,
    bytes: u64,
    injected: bool,
    /// The latest signal of each instance that is running.
    signals: BTreeMap<String, Signal>,
    broker_killed: bool,
    node_stopped: bool,
    source_deleted: bool,
}

fn ensure(holds: bool, cause: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(cause.to_owned()) }
}

impl<'a> Validator<'a> {
    fn new(scenario: &'a Scenario) -> Self {
        Self {
            scenario,
            names: BTreeSet::new(),
            running: scenario.first_instances().collect(),
            started: scenario.first_instances().collect(),
            partitions: scenario.partitions,

            messages: 0,
            bytes: 0,
            injected: false,
            signals: BTreeMap::new(),
            broker_killed: false,
            node_stopped: false,
            source_deleted: false,
        }
    }

    fn step(&mut self, step: &Step) -> Result<(), String> {
        let needs_all_nodes = matches!(
            step,
            Step::Grow(_)
                | Step::Compact
                | Step::Inject { fault: Fault::Broker(_) | Fault::Node(_) | Fault::Operator(_), .. }
        );
        let needs_broker = needs_all_nodes || matches!(step, Step::Publish(_) | Step::Truncate);
        ensure(!(needs_all_nodes && self.node_stopped), "a node is down at this step: heal first")?;
        ensure(!(needs_broker && self.broker_killed), "the broker is down at this step: heal first")?;
        ensure(!(needs_broker && self.source_deleted), "the source is deleted at this step: heal first")?;
        match step {
            Step::Publish(publish) => self.publish(publish),
            Step::Await(awaited) => self.awaited(awaited),
            Step::Release(release) => {
                ensure(release.answer != Reply::Hold, "a release cannot answer \"hold\"")?;
                self.message(&release.name)
            }
            Step::Start(start) => self.start(start),
            Step::Signal { instance, signal } => self.signal(instance, *signal),
            Step::Inject { fault, instance } => {
                self.injected = true;
                self.broker_killed |= *fault == Fault::Broker(BrokerFault::KillBroker);
                self.node_stopped |= fault.stops_a_node();
                self.source_deleted |= *fault == Fault::Operator(OperatorFault::DeleteSource);
                instance.iter().try_for_each(|instance| self.instance(instance))?;
                self.fault(fault)
            }
            Step::Grow(partitions) => {
                self.on_kafka("`grow`")?;
                ensure((self.partitions + 1..=64).contains(partitions), "`grow` must raise the count, to 64 at most")?;
                self.partitions = *partitions;
                Ok(())
            }
            Step::Heal(Healing::All) => {
                (self.broker_killed, self.node_stopped, self.source_deleted) = (false, false, false);
                Ok(())
            }
            Step::Compact => self.on_kafka("`compact`"),
            Step::Repeat(_) => Err("a scenario has one `repeat` at most".to_owned()),
            Step::Heal(Healing::Requests) | Step::Watch(_) | Step::Truncate => Ok(()),
        }
    }

    /// A frozen process cannot shut down, and would be blamed for that.
    fn signal(&mut self, instance: &str, signal: Signal) -> Result<(), String> {
        self.instance(instance)?;
        match (self.signals.insert(instance.to_owned(), signal), signal) {
            (_, Signal::Kill) => _ = self.running.remove(instance),
            (Some(Signal::Pause), Signal::Resume) => {}
            (Some(Signal::Pause), _) => return Err("this instance is paused: resume it first".to_owned()),
            (Some(Signal::Terminate), _) => return Err("this instance is shutting down: await its exit".to_owned()),
            (_, Signal::Resume) => return Err("this instance is not paused".to_owned()),
            _ => {}
        }
        Ok(())
    }

    fn publish(&mut self, publish: &Publish) -> Result<(), String> {
        self.messages += u64::from(publish.copies());
        self.bytes = self.bytes.saturating_add(publish.bytes());
        ensure(publish.messages() > 0 && publish.keys != Some(0), "`count` and `keys` start at 1")?;
        ensure(self.messages <= MAX_MESSAGES, "a scenario may publish 5,000 messages at most")?;
        ensure(publish.size <= MAX_BODY_BYTES, "a body may have 950,000 bytes at most")?;
        ensure(self.bytes <= MAX_TOTAL_BYTES, "a scenario may publish 512 MiB at most")?;
        ensure(publish.key.as_deref().is_none_or(is_word), "a key has 1 to 60 letters, digits, `-` or `_`")?;
        if let Some(odd) = publish.odd {
            ensure(
                !odd.forms(self.scenario.broker).is_empty(),
                &format!("this broker allows no {odd}: add `only` to the step, or set `brokers`"),
            )?;
            ensure(publish.size <= MAX_ODD_BODY_BYTES, "with `odd`, a body may have 800,000 bytes at most")?;
            ensure(!publish.body.lacks_id(), "`odd` needs a body that has the id")?;
        }
        let plain = |(name, value): (&String, &String)| {
            is_word(name) && value.len() <= 200 && value.trim() == value && !value.contains(char::is_control)
        };
        ensure(
            publish.headers.len() <= 32 && publish.headers.iter().all(plain),
            "write at most 32 headers, each a word with a trimmed, one-line value of up to 200 bytes",
        )?;
        let placements = [publish.partition.is_some(), publish.spread, publish.owner.is_some()];
        ensure(placements.iter().filter(|&&set| set).count() <= 1, "write one of `partition`, `spread` and `owner`")?;
        if self.scenario.broker == Broker::Kafka {
            let exists = publish.partition.is_none_or(|partition| (0..self.partitions).contains(&partition));
            ensure(exists, "the source has no such partition: raise `partitions`")?;
        }
        if publish.codec.is_some() || publish.transaction.is_some() || publish.owner.is_some() {
            self.on_kafka("`codec`, `transaction` or `owner`")?;
        }
        publish.owner.iter().try_for_each(|owner| self.instance(owner))?;
        ensure(self.names.insert(publish.name.clone()), "this name is taken: give each `publish` its own")
    }

    fn awaited(&mut self, Await { what, of, count, text, within }: &Await) -> Result<(), String> {
        ensure(
            text.is_some() == (*what == Awaited::Output),
            "`text` and \"output\" go together: write both or neither",
        )?;
        let counts = matches!(what, Awaited::Call | Awaited::Answer | Awaited::Forwarded | Awaited::Fault);
        ensure(counts || count.is_none(), "`count` goes with \"call\", \"answer\", \"forwarded\" and \"fault\" only")?;
        ensure(self.injected || *what != Awaited::Fault, "no fault was injected before this step")?;
        ensure(within.is_none() || *what != Awaited::Exit, "an exit has the shutdown deadline: leave `within` out")?;
        match (what, of) {
            (Awaited::Exit, Some(instance)) => {
                self.instance(instance)?;
                self.running.remove(instance);
                Ok(())
            }
            (Awaited::Exit, None) => Err("say whose exit, with `of`".to_owned()),
            (
                Awaited::Call
                | Awaited::Answer
                | Awaited::UsedUp
                | Awaited::Forwarded
                | Awaited::Resolved
                | Awaited::Settled,
                Some(name),
            ) => self.message(name),
            (_, of) => ensure(of.is_none(), "this wait takes no `of`"),
        }
    }

    fn start(&mut self, start: &Start) -> Result<(), String> {
        let words = is_word(&start.instance) && start.group.as_deref().is_none_or(is_word);
        ensure(words, "instances and groups are named with 1 to 60 letters, digits, `-` or `_`")?;
        ensure(self.scenario.login || !start.wrong_password, "a wrong password needs `login = true`")?;
        ensure(start.group.is_some() || start.attempts.is_none(), "`attempts` goes with a `group` of its own")?;
        let shares_destination = start.group.is_some() && self.scenario.policy.has_destination();
        ensure(!shares_destination, "two groups cannot share a dead-letter destination")?;
        self.started.insert(start.instance.clone());
        self.signals.remove(&start.instance);
        ensure(self.started.len() <= MAX_INSTANCES, "a scenario may have 26 instances at most")?;
        ensure(self.running.insert(start.instance.clone()), "this instance is running: kill it or await its exit first")
    }

    fn fault(&self, fault: &Fault) -> Result<(), String> {
        let (login, destination) = match fault {
            Fault::Request(fault) => {
                let kafka_request = matches!(
                    fault.request,
                    Request::Credentials | Request::OffsetLookup | Request::Heartbeat | Request::TransactionEnd
                );
                if kafka_request || matches!(fault.action, Action::Throttle { .. }) {
                    self.on_kafka("this fault")?;
                }
                (matches!(fault.request, Request::Login | Request::Credentials), fault.request == Request::DeadLetter)
            }
            Fault::Broker(fault) => (*fault != BrokerFault::KillBroker, *fault == BrokerFault::DenyDeadLetter),
            Fault::Node(fault) => {
                ensure(self.scenario.nodes.is_cluster(), "this fault needs `nodes = 3`")?;
                if fault.role == Some(Role::Coordinator) {
                    self.on_kafka("a coordinator")?;
                }
                let fits = fault.role != Some(Role::ConsumerLeader) || self.scenario.broker == Broker::Nats;
                ensure(fits, "a consumer's leader needs NATS: add `only = \"nats\"` to the step, or set `brokers`")?;
                let needs_subject = matches!(fault.role, Some(Role::ConsumerLeader | Role::Connected));
                ensure(!needs_subject || !self.started.is_empty(), "no instance has run before this step")?;
                (false, fault.role == Some(Role::DeadLetterLeader))
            }
            Fault::Operator(fault) => self.operation(*fault).map(|()| (false, false))?,
            Fault::Connection(_) | Fault::Link(_) | Fault::Downstream(_) => (false, false),
        };
        let has_certificate = self.scenario.needs == Some(Need::Certificate);
        ensure(
            has_certificate || *fault != Fault::Connection(ConnectionFault::WithdrawCertificate),
            "this fault needs `needs = \"certificate\"`",
        )?;
        let tls = matches!(
            fault,
            Fault::Connection(ConnectionFault::UntrustedCertificate)
                | Fault::Request(RequestFault { request: Request::Handshake, .. })
        );
        ensure(self.scenario.tls || !tls, "this fault needs `tls = true`")?;
        ensure(self.scenario.login || !login, "this fault needs `login = true`")?;
        ensure(
            self.scenario.policy.has_destination() || !destination,
            "this fault needs `dead_letter = true` in `policy`",
        )
    }

    fn operation(&self, fault: OperatorFault) -> Result<(), String> {
        let has_run = || ensure(!self.started.is_empty(), "no instance has run before this step");
        match fault {
            OperatorFault::DeleteSource => Ok(()),
            OperatorFault::ResetOffsets => {
                self.on_kafka("this fault")?;
                ensure(
                    self.running.is_empty(),
                    "Kafka resets the offsets of an empty group only: end every instance first",
                )?;
                has_run()
            }
            OperatorFault::DeleteDurable => {
                ensure(
                    self.scenario.broker == Broker::Nats,
                    "a durable needs NATS: add `only = \"nats\"` to the step, or set `brokers`",
                )?;
                has_run()
            }
        }
    }

    fn message(&self, name: &str) -> Result<(), String> {
        ensure(self.names.contains(name), &format!("no earlier step publishes {name:?}"))
    }

    fn instance(&self, name: &str) -> Result<(), String> {
        ensure(self.running.contains(name), &format!("the instance {name:?} is not running at this step"))
    }

    fn on_kafka(&self, what: &str) -> Result<(), String> {
        let remedy = format!("{what} needs Kafka: add `only = \"kafka\"` to the step, or set `brokers`");
        ensure(self.scenario.broker == Broker::Kafka, &remedy)
    }
}

/// Safe in a path, a topic's name and a NATS subject.
pub(super) fn is_word(text: &str) -> bool {
    (1..=60).contains(&text.len()) && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter))
}
