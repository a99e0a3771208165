//! Draws what holds for a whole schedule: the policy, the partitions, the instances and the way in.

use proptest::prelude::*;

use super::choice::{weighted, when};
use crate::{
    explore::schedule::{Table, table},
    model::{Broker, Claims, Clause, Nodes},
    scenario,
    subject::Subject,
};

#[derive(Clone, Debug)]
pub(super) struct Setting {
    pub(super) broker: Broker,
    pub(super) partitions: i64,
    /// With none, the first round's work is there before the subject is.
    pub(super) instances: i64,
    pub(super) login: bool,
    pub(super) tls: bool,
    pub(super) nodes: Nodes,
    pub(super) sources: i64,
    /// The subject forwards to retry topics.
    pub(super) forwards: bool,
    /// The subject shows a certificate.
    pub(super) certificate: bool,
    pub(super) claims: Claims,
    /// The subject can be given a dead-letter destination.
    pub(super) takes_destination: bool,
    pub(super) has_fixed_attempts: bool,
    /// No trouble ends instance `a`, so that it wears.
    pub(super) is_soak: bool,
    pub(super) policy: Table,
}

impl Setting {
    pub(super) fn is_kafka(&self) -> bool {
        self.broker == Broker::Kafka
    }

    pub(super) fn has_destination(&self) -> bool {
        self.policy.get("dead_letter").is_some()
    }

    /// The keys of the file, but for those that have their default.
    pub(super) fn table(&self) -> Table {
        let keys = [
            (self.partitions != 1, table!(partitions = self.partitions)),
            (self.instances != 1, table!(instances = self.instances)),
            (self.login, table!(login = true)),
            (self.tls, table!(tls = true)),
            (self.certificate, table!(needs = "certificate")),
            (self.nodes.is_cluster(), table!(nodes = u8::from(self.nodes))),
        ];
        Table(keys.into_iter().filter(|(written, _)| *written).flat_map(|(_, key)| key.0).collect())
    }
}

pub(super) fn any(broker: Broker, nodes: Nodes, subject: &Subject) -> impl Strategy<Value = Setting> + use<> {
    let kafka = broker == Broker::Kafka;
    let partitions = weighted([(2, 1), (when(kafka, 5), 2), (when(kafka, 2), 4)]);
    let (service, habits) = (&subject.deployment, subject.habits(broker));
    let instances = weighted([
        (when(!habits.starts_at_latest, 2), 0),
        (6, 1),
        (when(!habits.is_exclusive, 3), 2),
        (when(!habits.is_exclusive, 1), 3),
    ]);
    let sources = service.names.feeds(broker).len() as i64;
    let (forwards, certificate) = (!service.names.retry.is_empty(), service.logins.certificate);
    let (claims, takes_destination) = (service.downstreams.claims(), destination(subject) != Some(false));
    let has_fixed_attempts = subject.policy.attempts.is_some();
    let tls = weighted([(4, false), (when(subject.tls.is_some(), 1), true)]);
    let parts = (
        partitions,
        instances,
        prop::bool::weighted(if service.logins.is_absent(broker) { 0.0 } else { 0.3 }),
        tls,
        policy(broker, subject),
    );
    parts.prop_map(move |(partitions, instances, login, tls, policy)| Setting {
        broker,
        partitions,
        instances,
        login,
        tls,
        nodes,
        sources,
        forwards,
        certificate,
        claims: claims.clone(),
        takes_destination,
        has_fixed_attempts,
        is_soak: false,
        policy,
    })
}

fn policy(broker: Broker, subject: &Subject) -> impl Strategy<Value = Table> + use<> {
    let (kafka, nats) = (broker == Broker::Kafka, broker == Broker::Nats);
    let attempts = match subject.policy.attempts {
        Some(fixed) => weighted([(1, fixed as i64)]),
        None => weighted([(1, 1), (3, 2), (6, 3), (2, 5), (when(nats, 1), 10), (when(kafka, 1), 12)]),
    };
    let destination = destination(subject);
    let destination = [
        (when(destination != Some(true), 1), table!()),
        (when(destination != Some(false), 1), table!(dead_letter = true)),
    ];
    let free = vec![
        weighted([
            (if kafka { 2 } else { 7 }, table!()),
            (2, table!(backoff_ms = 100)),
            (2, table!(backoff_ms = 300, jitter = 0.8)),
            (2, table!(backoff_ms = 150, backoff_factor = 10, backoff_max_ms = 500)),
            (1, table!(backoff_ms = 1200)),
        ]),
        weighted([(3, table!()), (1, table!(concurrency = 2)), (2, table!(concurrency = 4))]),
        weighted([(6, table!()), (when(kafka, 1), table!(mode = "loose")), (when(nats, 3), table!(ordered = true))]),
        weighted([
            (4, table!()),
            (when(kafka, 1), table!(group_protocol = "eager")),
            (when(kafka, 3), table!(group_protocol = "cooperative")),
            (when(kafka, 1), table!(group_protocol = "consumer")),
        ]),
        // A consumer may sit out its back-offs between two polls, and is not to be evicted for that.
        weighted([
            (when(kafka, 1), table!(max_poll_interval_ms = 300_000)),
            (when(nats, 1), table!()),
            (when(nats, 2), table!(ack_wait_ms = 1000)),
        ]),
    ];
    let fixed = scenario::settings(&subject.policy);
    (attempts, weighted(destination), free).prop_map(move |(attempts, destination, free)| {
        let free = free.into_iter().flat_map(|table| table.0).filter(|(key, _)| fixed[*key].is_null());
        table!(attempts = attempts).and(destination).and(Table(free.collect()))
    })
}

/// Whether there must be a dead-letter destination, unless the subject leaves that open.
fn destination(subject: &Subject) -> Option<bool> {
    subject.policy.dead_letter.or(subject.unsupported.contains(&Clause::Routed).then_some(false))
}
