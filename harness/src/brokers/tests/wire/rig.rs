//! A tap in front of a real broker.

use std::{net::SocketAddr, time::Duration};

use rdkafka::ClientConfig;
use tempfile::TempDir;

use super::{Seen::*, *};
use crate::{
    brokers::{
        booking::Booking,
        request::{BookingRequest, Outgoing, PublishOptions},
        stack::{Stack, StackOptions},
    },
    messages::Catalogue,
    model::LoginMethod,
    rig::{Backend, tap::Tap},
};

pub(super) const PATIENCE: Duration = Duration::from_secs(120);

pub(super) async fn stack(broker: Broker, logs: &TempDir) -> Stack {
    let notify = Arc::new(|_: &str| {});
    let options = StackOptions {
        backend: Backend::Local,
        attach: None,
        nodes: Default::default(),
        logs: logs.path().into(),
        notify,
    };
    Stack::start(options, &[broker]).await.unwrap_or_else(|error| panic!("{error}"))
}

/// A tapped source that holds three messages, behind a login.
pub(super) struct Rig {
    pub(super) booking: Booking,
    pub(super) tap: Tap,
    pub(super) recorder: Recorder,
    pub(super) address: SocketAddr,
    pub(super) catalogue: Arc<Catalogue>,
}

impl Rig {
    pub(super) async fn new(stack: &Stack, broker: Broker, logs: &TempDir, hint: &str) -> Self {
        Self::adjusted(stack, broker, logs, hint, |_| {}).await
    }

    pub(super) async fn adjusted(
        stack: &Stack,
        broker: Broker,
        logs: &TempDir,
        hint: &str,
        adjust: impl FnOnce(&mut BookingRequest),
    ) -> Self {
        let (source_hint, logs) = (hint.to_owned(), logs.path().join(hint));
        let mut request = BookingRequest {
            broker,
            partitions: 1,
            login: Some(LoginMethod::Password),
            free_sources: 1,
            dead_letter: true,
            output: Some(toml::from_str("").unwrap()),
            own_broker: false,
            fixed: Default::default(),
            source_hint,
            logs,
        };
        adjust(&mut request);
        let booking = stack.book(request).await.unwrap();
        let message = Outgoing { body: Some("body".into()), ..Outgoing::default() };
        booking.publish(vec![message; 3], PublishOptions::default()).await.unwrap();
        let (names, recorder) = (booking.names().clone(), Recorder::in_memory());
        let upstream = booking.nodes().iter().map(|node| (node.id, node.address)).collect();
        let catalogue = Arc::new(Catalogue::new(&Default::default()));
        catalogue.add_range(1..100);
        let tap = Tap::new(
            driver_of(broker).dialect(),
            TapConfig {
                upstream,
                dead_letter: names.dead_letter,
                output: names.output,
                namespace: names.namespace,
                catalogue: catalogue.clone(),
                ..TapConfig::plain(&names.inputs.sources[0], recorder.clone())
            },
        );
        let address = tap.open(PROCESS, &names.group).await.unwrap()[0];
        Self { booking, tap, recorder, address, catalogue }
    }

    /// What a Kafka client needs to get in.
    pub(super) fn client(&self) -> ClientConfig {
        let login = self.booking.names().login.as_ref().unwrap();
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", self.address.to_string()).set("security.protocol", "sasl_plaintext");
        config.set("sasl.mechanism", "SCRAM-SHA-256");
        config.set("sasl.username", &login.username).set("sasl.password", &login.password);
        config
    }

    /// The numbers of the messages in the output.
    pub(super) async fn outputs(&self) -> Vec<u32> {
        self.booking.outputs(&self.catalogue).await.unwrap().into_iter().map(|id| id.0).collect()
    }

    pub(super) fn arm(&self, request: Request, action: Action) {
        self.tap.inject_request(FAULT, RequestFault { request, action, times: Some(1) }, None);
    }

    #[track_caller]
    pub(super) fn saw(&self, wires: impl IntoIterator<Item = Wire>) {
        let events = seen(&self.recorder, 0);
        for wire in wires {
            assert!(events.contains(&Saw(wire.clone())), "no {wire:?} in {events:#?}");
        }
        assert!(!events.iter().any(|seen| matches!(seen, Saw(Wire::Garbage { .. } | Wire::OutOfScope { .. }))));
        let login = &self.booking.names().login;
        assert!(login.iter().all(|login| !format!("{events:?}").contains(&login.password)));
    }
}
