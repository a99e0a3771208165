//! The tap's tests, and a bench that plays both peers of one connection without sockets.

mod brokers;
mod connections;
mod kafka_events;
mod kafka_faults;
mod kafka_frames;
mod kafka_legacy;
mod kafka_names;
mod kafka_outputs;
mod kafka_transactions;
mod nats;
mod properties;
mod real_transactions;
mod rig;

use std::sync::Arc;

use bytes::BytesMut;

use crate::model::{Kept, Weakness};
use crate::{
    brokers::registry::driver_of,
    history::Recorder,
    model::{
        Action, Broker, Event, FaultId, MessageId, Position, ProcessId, Request, RequestFault, SettlementKind, Wire,
    },
    rig::tap::{Link, Malformed, Process, Scene, TapConfig, Traffic},
    sync::lock,
};

const PROCESS: ProcessId = ProcessId(1);
const FAULT: FaultId = FaultId(7);
const SOURCE: &str = "orders";
const DEAD_LETTER: &str = "orders.dead";
const OUTPUT: &str = "invoices";
const GROUP: &str = "billing";
const NOTHING: &[u8] = b"";

fn config(recorder: &Recorder) -> TapConfig {
    let (dead_letter, output) = (Some(DEAD_LETTER.to_owned()), Some(OUTPUT.to_owned()));
    let config = TapConfig { dead_letter, output, ..TapConfig::plain(SOURCE, recorder.clone()) };
    config.catalogue.add_range(1..100);
    config
}

/// An event without its time, process and connection.
#[derive(Clone, Debug, PartialEq)]
enum Seen {
    Fired,
    Saw(Wire),
}

fn seen(recorder: &Recorder, from: usize) -> Vec<Seen> {
    let events = recorder.since(from).into_iter().map(|record| match record.event {
        Event::Wire { wire: Wire::Delivered { first, last, count, .. }, .. } => {
            Seen::Saw(delivered(first.partition, first.offset, last, count))
        }
        Event::Wire { wire, .. } => Seen::Saw(wire),
        Event::FaultFired { .. } => Seen::Fired,
        other => panic!("the tap recorded {other:?}"),
    });
    events.collect()
}

fn delivered(partition: i32, offset: i64, last: i64, count: u32) -> Wire {
    Wire::Delivered { first: Position { partition, offset }, last, count, requested: Default::default() }
}

fn settled(request: u64, partition: i32, offset: i64, kind: SettlementKind) -> Wire {
    Wire::SettlementSent { request, position: Position { partition, offset }, kind }
}

fn output_sent(request: u64, messages: &[u32], blind: bool) -> Wire {
    Wire::OutputSent { request, messages: messages.iter().copied().map(MessageId).collect(), blind }
}

fn answered(request: u64, refusal: Option<&str>, withheld: bool) -> Wire {
    Wire::Answered { request, refusal: refusal.map(str::to_owned), withheld }
}

struct Bench {
    scene: Arc<Scene>,
    traffic: Traffic,
    from_subject: BytesMut,
    from_broker: BytesMut,
    events_taken: usize,
}

impl Bench {
    /// Nodes 1 and 2 have their listeners on ports 7001 and 7002.
    fn new(broker: Broker) -> Self {
        Self::configured(broker, |_| {})
    }

    fn configured(broker: Broker, change: impl FnOnce(&mut TapConfig)) -> Self {
        let mut config = config(&Recorder::in_memory());
        change(&mut config);
        let scene = Arc::new(Scene::new(config));
        let listeners = vec![(1, ([127, 0, 0, 1], 7001).into()), (2, ([127, 0, 0, 1], 7002).into())];
        let link = Link::connect(Arc::clone(&scene), Arc::new(Process::new(PROCESS, GROUP, listeners)), 1);
        let (from_subject, from_broker) = Default::default();
        Self {
            scene,
            traffic: Traffic::new(driver_of(broker).dialect(), link),
            from_subject,
            from_broker,
            events_taken: 1,
        }
    }

    /// Arms a fault for one hit.
    fn arm(&self, request: Request, action: Action) {
        lock(&self.scene.request_faults).arm(FAULT, RequestFault { request, action, times: Some(1) }, None);
    }

    /// Returns what reaches the broker.
    fn try_send(&mut self, bytes: &[u8]) -> Result<Vec<u8>, Malformed> {
        self.from_subject.extend_from_slice(bytes);
        self.traffic.read_requests(&mut self.from_subject)?;
        Ok(self.traffic.requests.outbox.take())
    }

    /// Returns what reaches the subject.
    fn try_reply(&mut self, bytes: &[u8]) -> Result<Vec<u8>, Malformed> {
        self.from_broker.extend_from_slice(bytes);
        self.traffic.read_replies(&mut self.from_broker)?;
        Ok(self.traffic.replies.outbox.take())
    }

    fn send(&mut self, bytes: impl AsRef<[u8]>) -> Vec<u8> {
        self.try_send(bytes.as_ref()).unwrap()
    }

    fn reply(&mut self, bytes: impl AsRef<[u8]>) -> Vec<u8> {
        self.try_reply(bytes.as_ref()).unwrap()
    }

    /// The events since the last call.
    fn events(&mut self) -> Vec<Seen> {
        let mut events = seen(&self.scene.config.recorder, self.events_taken);
        self.events_taken += events.len();
        events.retain(|event| !matches!(event, Seen::Saw(Wire::Durability { .. })));
        events
    }

    /// The events that `events` leaves out.
    fn choices(&self) -> Vec<(Kept, Option<Weakness>)> {
        let choice =
            |event| if let Seen::Saw(Wire::Durability { of, weakness }) = event { Some((of, weakness)) } else { None };
        seen(&self.scene.config.recorder, 0).into_iter().filter_map(choice).collect()
    }

    #[track_caller]
    fn expect(&mut self, wires: impl IntoIterator<Item = Wire>) {
        assert_eq!(self.events(), wires.into_iter().map(Seen::Saw).collect::<Vec<_>>());
    }
}
