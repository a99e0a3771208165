//! Records what a Kafka request says, and keeps what is needed to read or make up its reply.

use std::time::Duration;

use kafka_protocol::messages::ApiKey;

use super::{
    memory::{Memory, Offsets},
    reader::Reader,
    request::{self, Body, Fetch, Header, TopicKey, Topics},
    sequences::Run,
    topics::{input_of, name_of, of_inputs},
};
use crate::{
    model::{Library, MessageId, Position, Request, SettlementKind, Timer, Usage, Wire},
    rig::tap::{Link, Malformed, limits, within},
};

pub(super) struct Exchange {
    pub(super) header: Header,
    pub(super) kind: Option<Request>,
    pub(super) sent: Duration,
    /// False for a Produce with acks=0.
    pub(super) expects_reply: bool,
    /// The partitions that the request names, with the ids of their settlements or writes.
    pub(super) topics: Topics<Vec<u64>>,
    /// Fetch: where it reads the inputs, the partitions that its session implies included.
    pub(super) offsets: Offsets,
    /// Fetch: whether it continues a session.
    pub(super) incremental: bool,
    /// OffsetFetch: whose offsets it asks for.
    pub(super) groups: Vec<String>,
    /// Present if it is about membership of the process's group.
    pub(super) generation: Option<i32>,
    /// Produce: its writes to the output, until its frame takes them.
    pub(super) outputs: Vec<(u64, Vec<MessageId>)>,
    /// Produce: the run and the first sequence number of each idempotent batch.
    pub(super) runs: Vec<(Run, i32)>,
    /// EndTxn: its id.
    pub(super) ending: Option<u64>,
    /// InitProducerId: what to record unless the broker refuses it.
    pub(super) if_granted: Option<Wire>,
    /// FindCoordinator: whether its keys are transactional ids.
    pub(super) seeks_transactions: bool,
}

impl Exchange {
    pub(super) fn begin(link: &Link, payload: &[u8]) -> Result<Self, Malformed> {
        let (header, body) = request::read(&mut Reader::new(payload))?;
        let mut exchange = Self {
            header,
            kind: None,
            sent: link.config().recorder.now(),
            expects_reply: true,
            topics: Vec::new(),
            offsets: Offsets::new(),
            incremental: false,
            groups: Vec::new(),
            generation: None,
            outputs: Vec::new(),
            runs: Vec::new(),
            ending: None,
            if_granted: None,
            seeks_transactions: false,
        };
        if header.key == ApiKey::ApiVersions
            && let Ok(name) = request::client_name(payload, header.version)
            && let Some(library) = Library::of_kafka_client(&name)
        {
            link.record(Wire::Client { library });
        }
        if let Body::Membership { group, .. } | Body::Join { group, .. } = &body {
            link.note_name(Usage::Joins, group, None);
        }
        match body {
            Body::Fetch(fetch) => exchange.fetch(link, fetch)?,
            Body::Produce(produce) => exchange.produce(link, produce)?,
            Body::Commit { transaction, group, offsets } => exchange.commit(link, &transaction, &group, offsets),
            Body::TransactionsInit { transaction, timeout_ms, resumes } if !transaction.is_empty() => {
                record_timer(link, Timer::Transaction, timeout_ms);
                let reset = Wire::TransactionsReset { transaction };
                if resumes { exchange.if_granted = Some(reset) } else { link.record(reset) }
            }
            Body::TransactionEnd { transaction, commits } if !link.config().bulk => {
                exchange.kind = commits.then_some(Request::TransactionEnd);
                exchange.ending =
                    Some(link.record_request(|request| Wire::TransactionEnding { request, transaction, commits }));
            }
            Body::TransactionLookup => exchange.seeks_transactions = true,
            Body::OffsetLookup { groups, partitions } => {
                exchange.kind = groups.contains(&link.process.group).then_some(Request::OffsetLookup);
                (exchange.groups, exchange.topics) = (groups, map(partitions, |_, _, ()| Vec::new()));
            }
            Body::Membership { group, generation } if group == link.process.group => exchange.member(link, generation),
            Body::Join { group, session_ms, rebalance_ms } if group == link.process.group => {
                record_timer(link, Timer::Session, session_ms);
                record_timer(link, Timer::Rebalance, rebalance_ms);
                exchange.member(link, 0);
            }
            Body::Join { .. } if !link.config().inputs.retry.is_empty() => link.record(Wire::Regrouped),
            Body::Membership { .. }
            | Body::Join { .. }
            | Body::TransactionsInit { .. }
            | Body::TransactionEnd { .. } => {}
            Body::Unread => exchange.other(link),
        }
        Ok(exchange)
    }

    pub(super) fn requests(&self) -> impl Iterator<Item = u64> {
        let partitions = self.topics.iter().flat_map(|(_, partitions)| partitions);
        partitions.flat_map(|(_, requests)| requests).copied().chain(self.ending)
    }

    /// Roughly how many entries' worth of memory it takes.
    pub(super) fn weight(&self) -> usize {
        let name = |name: &String| 1 + name.len() / 256;
        let topics = self.topics.iter().map(|(topic, partitions)| name(&topic.name) + partitions.len());
        let runs = self.runs.iter().map(|(run, _)| name(&run.topic.name));
        let reset = self.if_granted.iter().map(|_| 1 + i16::MAX as usize / 256);
        1 + topics.chain(self.groups.iter().map(name)).chain(runs).chain(reset).sum::<usize>()
            + self.offsets.len()
            + self.requests().count()
    }

    fn fetch(&mut self, link: &Link, fetch: Fetch) -> Result<(), Malformed> {
        for (topic, _) in fetch.offsets.iter().filter(|_| link.config().surveys) {
            link.note_name(Usage::Reads, &name_of(link, &topic.name, topic.id), None);
        }
        self.incremental = fetch.epoch > 0;
        let mut memory = link.process.memo.lock::<Memory>();
        self.offsets = memory.take_session(link.node, fetch.session).filter(|_| self.incremental).unwrap_or_default();
        self.offsets.extend(of_inputs(link, &fetch.offsets));
        for (partition, ()) in of_inputs(link, &fetch.forgotten) {
            self.offsets.remove(&partition);
        }
        within(self.offsets.len(), limits::ENTRIES, "the number of partitions in a fetch session")?;
        if self.incremental {
            memory.keep_session(link.node, fetch.session, self.offsets.clone());
        }
        if !self.offsets.is_empty() {
            record_timer(link, Timer::Fetch, fetch.max_wait_ms);
        }
        for (&partition, &offset) in &self.offsets {
            link.record(Wire::Fetched { from: Position { partition, offset } });
        }
        self.kind = (!self.offsets.is_empty()).then_some(Request::Fetch);
        self.topics = map(fetch.offsets, |_, _, _| Vec::new());
        Ok(())
    }

    /// A retry topic may be read by any group.
    fn commit(&mut self, link: &Link, transaction: &str, group: &str, offsets: Topics<i64>) {
        self.topics = map(offsets, |topic, partition, offset| {
            let position =
                input_of(link, &topic.name, topic.id).map(|input| Position { partition, offset }.in_input(input));
            let position =
                position.filter(|own| group == link.process.group || link.config().inputs.is_retry(own.partition));
            let record = |position| {
                link.record_request(|request| {
                    // First, or a history that ends between the two would show a plain commit.
                    enlist(link, request, transaction);
                    Wire::SettlementSent { request, position, kind: SettlementKind::Commit }
                })
            };
            position.map(record).into_iter().collect()
        });
        let any = self.requests().next().is_some();
        self.kind = any.then_some(Request::Settlement);
    }

    fn member(&mut self, link: &Link, generation: i32) {
        let key = self.header.key;
        self.generation = Some(generation);
        self.kind = matches!(key, ApiKey::Heartbeat | ApiKey::ConsumerGroupHeartbeat).then_some(Request::Heartbeat);
        // In the consumer protocol epoch 0 joins, and -1 and -2 leave.
        if matches!(
            (key, generation),
            (ApiKey::JoinGroup | ApiKey::LeaveGroup, _) | (ApiKey::ConsumerGroupHeartbeat, ..=0)
        ) {
            let unassigned = link.process.memo.lock::<Memory>().unassign();
            link.record(unassigned);
        }
    }

    fn other(&mut self, link: &Link) {
        match self.header.key {
            ApiKey::SaslHandshake => {
                self.kind = Some(Request::Login);
                link.record(Wire::LoginStarted);
            }
            ApiKey::SaslAuthenticate => self.kind = Some(Request::Credentials),
            ApiKey::ShareGroupHeartbeat | ApiKey::ShareFetch | ApiKey::ShareAcknowledge => {
                link.out_of_scope("the subject reads through a share group".to_owned());
            }
            _ => {}
        }
    }
}

/// The id is empty for a settlement or a write outside a transaction.
pub(super) fn enlist(link: &Link, request: u64, transaction: &str) {
    if !transaction.is_empty() && !link.config().bulk {
        link.record(Wire::Enlisted { request, transaction: transaction.to_owned() });
    }
}

pub(super) fn record_timer(link: &Link, timer: Timer, ms: i32) {
    link.record(Wire::Timer { timer, ms: ms.try_into().unwrap_or_default() });
}

pub(super) fn map<T, U>(topics: Topics<T>, mut convert: impl FnMut(&TopicKey, i32, T) -> U) -> Topics<U> {
    let topic = |(topic, partitions): (TopicKey, Vec<(i32, T)>)| {
        let partitions = partitions.into_iter().map(|(index, value)| (index, convert(&topic, index, value))).collect();
        (topic, partitions)
    };
    topics.into_iter().map(topic).collect()
}
