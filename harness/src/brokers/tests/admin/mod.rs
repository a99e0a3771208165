//! The stack against real servers: local ones, unless `ACKID_TEST_BACKEND` names another backend.

mod kafka;
mod link;
mod nats;

use crate::model::LoginMethod;
use std::{path::PathBuf, sync::Arc};

use tempfile::TempDir;

use crate::{
    brokers::{
        booking::Booking,
        request::{BookingRequest, Names, Outgoing},
        stack::{Attach, Stack, StackOptions},
    },
    model::{Broker, Position},
    rig::{Backend, Port, StackError, patiently, random_word},
};

struct Rig {
    stack: Stack,
    logs: TempDir,
}

impl Rig {
    async fn start(broker: Broker) -> Self {
        Self::with(None, broker).await.unwrap_or_else(|error| panic!("{error}"))
    }

    async fn with(attach: Option<Attach>, broker: Broker) -> Result<Self, StackError> {
        let backend = std::env::var("ACKID_TEST_BACKEND").map_or(Backend::Local, |name| name.parse().unwrap());
        let logs = TempDir::new().unwrap();
        let options = StackOptions {
            backend,
            attach,
            nodes: Default::default(),
            logs: logs.path().into(),
            notify: Arc::new(|_| {}),
        };
        Ok(Self { stack: Stack::start(options, &[broker]).await?, logs })
    }

    async fn book(&self, broker: Broker, adjust: impl FnOnce(&mut BookingRequest)) -> Result<Booking, StackError> {
        let mut request = BookingRequest {
            broker,
            partitions: 1,
            login: None,
            free_sources: 1,
            dead_letter: true,
            output: None,
            own_broker: false,
            fixed: Default::default(),
            source_hint: "payments".into(),
            logs: self.logs.path().join(random_word(8)),
        };
        adjust(&mut request);
        self.stack.book(request).await
    }
}

fn message(partition: i32, body: impl Into<bytes::Bytes>) -> Outgoing {
    let headers = vec![("tenant-id".into(), Some("acme".into()))];
    Outgoing { partition, key: Some("order-1".into()), body: Some(body.into()), headers, ..Outgoing::default() }
}

fn at(partition: i32, offset: i64) -> Position {
    Position { partition, offset }
}

async fn eventually<F: Future<Output = bool>>(what: &'static str, holds: impl Fn() -> F) {
    patiently(|| async { holds().await.then_some(()).ok_or(StackError::Pending(what)) }).await.unwrap();
}

#[test]
fn names_are_legal_on_both_brokers_and_hide_the_password() {
    let names = Names::unique(&BookingRequest {
        broker: Broker::Nats,
        partitions: 1,
        login: Some(LoginMethod::Password),
        free_sources: 1,
        dead_letter: true,
        output: None,
        own_broker: false,
        fixed: Default::default(),
        source_hint: "pay.ments >é".into(),
        logs: PathBuf::new(),
    });
    assert!(names.inputs.sources[0].starts_with("pay-ments----"), "{}", names.inputs.sources[0]);
    assert!(!format!("{names:?}").contains(&names.login.as_ref().unwrap().password));
}

#[tokio::test]
async fn a_named_broker_that_is_absent_is_reported_without_its_password() {
    let silent = Port::free().unwrap();
    let address = silent.address().to_string();
    let refusal = async |kafka: Option<String>, nats: Option<String>, broker| {
        let named = [(Broker::Kafka, kafka), (Broker::Nats, nats)].into_iter();
        let named = named.filter_map(|(broker, address)| Some((broker, address?)));
        Rig::with(Some(Attach::Brokers(named.collect())), broker).await.err().unwrap().to_string()
    };
    let kafka = refusal(Some(address.clone()), None, Broker::Kafka).await;
    assert!(kafka.starts_with(&format!("Kafka at {address} does not answer")), "{kafka}");
    let nats = refusal(None, Some(format!("nats://ann:hunter2@{address}")), Broker::Nats).await;
    assert!(nats.contains("nor a login") && !nats.contains("hunter2"), "{nats}");
}
