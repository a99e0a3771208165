//! Records what a Kafka request says, and keeps what is needed to read or make up its reply.

use std::time::Duration;

use kafka_protocol::messages::ApiKey;

use super::{
    batch::Unpacker,
    memory::{Memory, Offsets},
    reader::Reader,
    request::{self, Body, Fetch, Header, TopicKey, Topics},
    topics::{input_of, name_of, of_inputs},
};
use crate::{
    model::{Position, Request, SettlementKind, Timer, Usage, Wire},
    rig::tap::{Link, Malformed, limits, within},
};

/// `acks=all`.
const ALL_REPLICAS: i16 = -1;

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
        };
        if let Body::Membership { group, .. } | Body::Join { group, .. } = &body {
            link.note_name(Usage::Joins, group, None);
        }
        match body {
            Body::Fetch(fetch) => exchange.fetch(link, fetch)?,
            Body::Produce { acks, batches } => {
                exchange.expects_reply = acks != 0;
                exchange.produce(link, batches, acks != ALL_REPLICAS)?;
            }
            Body::Commit { group, offsets } => exchange.commit(link, &group, offsets),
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
            Body::Membership { .. } | Body::Join { .. } => {}
            Body::Unread => exchange.other(link),
        }
        Ok(exchange)
    }

    pub(super) fn requests(&self) -> impl Iterator<Item = u64> {
        self.topics.iter().flat_map(|(_, partitions)| partitions).flat_map(|(_, requests)| requests).copied()
    }

    /// Roughly how many entries' worth of memory it takes.
    pub(super) fn weight(&self) -> usize {
        let name = |name: &String| 1 + name.len() / 256;
        let topics = self.topics.iter().map(|(topic, partitions)| name(&topic.name) + partitions.len());
        1 + topics.chain(self.groups.iter().map(name)).sum::<usize>() + self.offsets.len() + self.requests().count()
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

    fn produce(&mut self, link: &Link, batches: Topics<&[u8]>, unreplicated: bool) -> Result<(), Malformed> {
        let (config, mut unpacker, mut failure) = (link.config(), Unpacker::default(), None);
        let writes = map(batches, |topic, _, batches| {
            let name = name_of(link, &topic.name, topic.id);
            let kind = if config.dead_letter.as_ref() == Some(&name) {
                Some(Request::DeadLetter)
            } else {
                config.inputs.retry.contains(&name).then_some(Request::Forward)
            };
            let read = |body: &[u8], key: &[u8], headers: &[(&str, &[u8])]| match kind {
                Some(Request::Forward) => config.catalogue.copy(body, Some(key), headers.iter().copied()),
                _ => config.catalogue.letter(body, Some(key), headers.iter().copied()),
            };
            let is_read = failure.is_none() && (kind.is_some() && !config.bulk || config.surveys);
            let contents = if is_read { unpacker.contents(batches, &read) } else { Ok(Vec::new()) };
            (name, kind, contents.map_err(|error| failure = Some(error)).unwrap_or_default())
        });
        // Nothing is recorded of a request that will not be forwarded for being malformed.
        failure.map_or(Ok(()), Err)?;
        self.topics = map(writes, |_, _, (name, kind, contents)| {
            contents.iter().for_each(|content| link.note_name(Usage::Writes, &name, content.id));
            let Some(kind) = kind.filter(|_| !contents.is_empty()) else { return Vec::new() };
            self.kind.get_or_insert(kind);
            let record = |content| {
                link.record_request(|request| match kind {
                    Request::Forward => Wire::ForwardSent { request, content },
                    _ => Wire::DeadLetterSent { request, content, unreplicated },
                })
            };
            contents.into_iter().map(record).collect()
        });
        Ok(())
    }

    /// A retry topic may be read by any group.
    fn commit(&mut self, link: &Link, group: &str, offsets: Topics<i64>) {
        self.topics = map(offsets, |topic, partition, offset| {
            let position =
                input_of(link, &topic.name, topic.id).map(|input| Position { partition, offset }.in_input(input));
            let position =
                position.filter(|own| group == link.process.group || link.config().inputs.is_retry(own.partition));
            let record = |position| {
                link.record_request(|request| Wire::SettlementSent { request, position, kind: SettlementKind::Commit })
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
            ApiKey::TxnOffsetCommit => link.out_of_scope("the subject commits offsets in a transaction".to_owned()),
            ApiKey::ShareGroupHeartbeat | ApiKey::ShareFetch | ApiKey::ShareAcknowledge => {
                link.out_of_scope("the subject reads through a share group".to_owned());
            }
            _ => {}
        }
    }
}

fn record_timer(link: &Link, timer: Timer, ms: i32) {
    link.record(Wire::Timer { timer, ms: ms.try_into().unwrap_or_default() });
}

fn map<T, U>(topics: Topics<T>, mut convert: impl FnMut(&TopicKey, i32, T) -> U) -> Topics<U> {
    let topic = |(topic, partitions): (TopicKey, Vec<(i32, T)>)| {
        let partitions = partitions.into_iter().map(|(index, value)| (index, convert(&topic, index, value))).collect();
        (topic, partitions)
    };
    topics.into_iter().map(topic).collect()
}
