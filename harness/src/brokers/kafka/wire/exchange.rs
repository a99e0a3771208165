//! Records what a Kafka request says, and keeps what is needed to read or make up its reply.

use std::time::Duration;

use kafka_protocol::messages::ApiKey;
use uuid::Uuid;

use super::{
    batch::Unpacker,
    memory::{Memory, Offsets, TopicIds},
    reader::Reader,
    request::{self, Body, Fetch, Header, TopicKey, Topics},
};
use crate::{
    model::{Position, Request, SettlementKind, Timer, Wire},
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
    /// The partitions that the request names, with the ids of their settlements or dead letters.
    pub(super) topics: Topics<Vec<u64>>,
    /// Fetch: where it reads the source, the partitions that its session implies included.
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
        self.incremental = fetch.epoch > 0;
        let mut memory = link.process.memo.lock::<Memory>();
        self.offsets = memory.take_session(link.node, fetch.session).filter(|_| self.incremental).unwrap_or_default();
        self.offsets.extend(of_source(link, &fetch.offsets));
        for (partition, ()) in of_source(link, &fetch.forgotten) {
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
        let mut unpacker = Unpacker::default();
        let mut failure = None;
        let letters = map(batches, |topic, _, batches| {
            if failure.is_some() || !is_dead_letter(link, &topic.name, topic.id) {
                return Vec::new();
            }
            unpacker.contents(batches).map_err(|error| failure = Some(error)).unwrap_or_default()
        });
        // Nothing is recorded of a request that will not be forwarded for being malformed.
        failure.map_or(Ok(()), Err)?;
        self.topics = map(letters, |_, _, contents| {
            let record =
                |content| link.record_request(|request| Wire::DeadLetterSent { request, content, unreplicated });
            contents.into_iter().map(record).collect()
        });
        let any = self.requests().next().is_some();
        self.kind = any.then_some(Request::DeadLetter);
        Ok(())
    }

    fn commit(&mut self, link: &Link, group: &str, offsets: Topics<i64>) {
        self.topics = map(offsets, |topic, partition, offset| {
            if group != link.process.group || !is_source(link, &topic.name, topic.id) {
                return Vec::new();
            }
            let (position, kind) = (Position { partition, offset }, SettlementKind::Commit);
            vec![link.record_request(|request| Wire::SettlementSent { request, position, kind })]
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

pub(super) fn is_source(link: &Link, name: &str, id: Uuid) -> bool {
    name == link.config().source || link.scene.memo.lock::<TopicIds>().source == Some(id)
}

pub(super) fn is_dead_letter(link: &Link, name: &str, id: Uuid) -> bool {
    link.config().dead_letter.as_deref() == Some(name) || link.scene.memo.lock::<TopicIds>().dead_letter == Some(id)
}

pub(super) fn of_source<T: Copy>(link: &Link, topics: &Topics<T>) -> impl Iterator<Item = (i32, T)> {
    let source = topics.iter().filter(|(topic, _)| is_source(link, &topic.name, topic.id));
    source.flat_map(|(_, partitions)| partitions).copied()
}

fn map<T, U>(topics: Topics<T>, mut convert: impl FnMut(&TopicKey, i32, T) -> U) -> Topics<U> {
    let topic = |(topic, partitions): (TopicKey, Vec<(i32, T)>)| {
        let partitions = partitions.into_iter().map(|(index, value)| (index, convert(&topic, index, value))).collect();
        (topic, partitions)
    };
    topics.into_iter().map(topic).collect()
}
