//! Reads a Kafka reply for its events, and rewrites the versions and addresses in it.

use bytes::Bytes;
use kafka_protocol::{
    ResponseError,
    messages::{self as kafka, ApiKey, BrokerId},
    protocol::{Decodable, Encodable, StrBytes},
};
use uuid::Uuid;

use super::{
    batch,
    exchange::Exchange,
    frame,
    memory::Memory,
    namespace,
    reader::Reader,
    request::{self, Header},
    topics::{TopicNames, input_of, numbered, of_inputs},
};
use crate::{
    model::{Action, GroupProtocol, Inputs, Position, Usage, Wire},
    rig::tap::{Frame, Link, Malformed, Reply},
    sync::lock,
};

/// Kafka Streams has rebalanced cooperatively since 2.4.
const STREAMS_ASSIGNOR: &str = "stream";

/// `real` is false for a refusal that the tap made up, which no further fault hits.
pub(super) fn read(link: &Link, exchange: &Exchange, bytes: Bytes, real: bool) -> Result<Reply, Malformed> {
    let mut header = exchange.header;
    let mut start = Reader::new(&bytes[frame::PREFIX..]);
    if start.i32()? != header.correlation {
        return Err(Malformed::Syntax("a Kafka reply is out of order"));
    }
    // A broker that does not know the client's version of ApiVersions answers in version 0.
    if header.key == ApiKey::ApiVersions && start.i16()? == ResponseError::UnsupportedVersion.code() {
        header.version = 0;
    }
    let frame = Frame { bytes, kind: exchange.kind.filter(|_| real), in_order: true, ..Frame::default() };
    let mut reading = Reading { link, exchange, header, reply: Reply { frame, ..Reply::default() }, changed: false };
    reading.dispatch()?;
    Ok(reading.reply)
}

/// Whether a SASL server's token ends a successful login: PLAIN's is empty, and SCRAM's is its signature.
pub(super) fn completes_login(token: &[u8]) -> bool {
    token.is_empty() || token.starts_with(b"v=")
}

struct Reading<'a> {
    link: &'a Link,
    exchange: &'a Exchange,
    header: Header,
    reply: Reply,
    /// Only a reply that was changed is encoded again.
    changed: bool,
}

impl<'a> Reading<'a> {
    fn dispatch(&mut self) -> Result<(), Malformed> {
        match self.header.key {
            ApiKey::ApiVersions => self.visit(Self::api_versions),
            ApiKey::Metadata => self.visit(Self::metadata),
            ApiKey::FindCoordinator => self.visit(Self::coordinator),
            ApiKey::DescribeCluster => self.visit(Self::cluster),
            ApiKey::Fetch => self.visit(Self::fetch),
            ApiKey::Produce => self.visit(Self::produce),
            ApiKey::OffsetCommit => self.visit(Self::commit),
            ApiKey::OffsetFetch => self.visit(Self::offset_lookup),
            ApiKey::JoinGroup => self.visit(Self::join),
            ApiKey::SyncGroup => self.visit(Self::sync),
            ApiKey::ConsumerGroupHeartbeat => self.visit(Self::consumer_heartbeat),
            ApiKey::Heartbeat => self.visit(|this, reply: &mut kafka::HeartbeatResponse| {
                this.errors([reply.error_code]);
                this.throttle(1, &mut reply.throttle_time_ms);
            }),
            // Version 0 has a layout of its own, and a denial shows in the next fetch too.
            ApiKey::ListOffsets if self.header.version > 0 => {
                self.visit(|this, reply: &mut kafka::ListOffsetsResponse| {
                    this.errors(reply.topics.iter().flat_map(|topic| &topic.partitions).map(|it| it.error_code));
                })
            }
            ApiKey::LeaveGroup => self.visit(|this, it: &mut kafka::LeaveGroupResponse| this.errors([it.error_code])),
            ApiKey::InitProducerId => self.visit(Self::producer_id),
            ApiKey::AddPartitionsToTxn => self.visit(Self::partitions_added),
            ApiKey::AddOffsetsToTxn => {
                self.visit(|this, reply: &mut kafka::AddOffsetsToTxnResponse| this.errors([reply.error_code]))
            }
            ApiKey::TxnOffsetCommit => self.visit(Self::transaction_commit),
            ApiKey::EndTxn => self.visit(Self::transaction_end),
            ApiKey::SaslHandshake => {
                self.visit(|this, reply: &mut kafka::SaslHandshakeResponse| this.errors([reply.error_code]))
            }
            ApiKey::SaslAuthenticate => self.visit(|this, reply: &mut kafka::SaslAuthenticateResponse| {
                this.errors([reply.error_code]);
                if reply.error_code == 0 && completes_login(&reply.auth_bytes) {
                    this.note(Wire::LoginAccepted);
                }
            }),
            _ => Ok(()),
        }
    }

    fn visit<T: Decodable + Encodable>(&mut self, visitor: impl FnOnce(&mut Self, &mut T)) -> Result<(), Malformed> {
        let mut reply = frame::decode(self.header, &self.reply.frame.bytes)?;
        visitor(self, &mut reply);
        if self.changed {
            self.reply.frame.bytes = frame::encode(self.header, &reply)?;
        }
        Ok(())
    }

    fn note(&mut self, event: Wire) {
        self.reply.frame.events.push(event);
    }

    fn errors(&mut self, codes: impl IntoIterator<Item = i16>) {
        use ResponseError as Error;
        for error in codes.into_iter().filter_map(Error::try_from_code) {
            let event = match error {
                Error::UnsupportedSaslMechanism | Error::SaslAuthenticationFailed => Wire::LoginRejected,
                Error::TopicAuthorizationFailed
                | Error::GroupAuthorizationFailed
                | Error::ClusterAuthorizationFailed
                | Error::TransactionalIdAuthorizationFailed => Wire::Denied,
                _ => continue,
            };
            if !self.reply.frame.events.contains(&event) {
                self.note(event);
            }
        }
    }

    fn throttle(&mut self, first_version: i16, field: &mut i32) {
        let Some(kind) = self.reply.frame.kind else { return };
        if self.header.version < first_version {
            return lock(&self.link.scene.request_faults).note_old_version(kind);
        }
        let fault = self.link.claim(kind, |action| matches!(action, Action::Throttle { .. }));
        if let Some((_, Action::Throttle { milliseconds })) = fault {
            (*field, self.changed) = (milliseconds, true);
        }
    }

    /// A node that the tap was not told of gets the first listener: any address is better than one around the tap.
    fn redirect(&mut self, node: BrokerId, host: &mut StrBytes, port: &mut i32) {
        let listeners = &self.link.process.listeners;
        let listener = listeners.iter().find(|(id, _)| *id == node.0).or(listeners.first());
        if let Some((_, address)) = listener.filter(|_| !host.is_empty()) {
            (*host, *port, self.changed) = (self.link.config().reach.host.clone().into(), address.port().into(), true);
        }
    }

    /// The settlements or writes that the request has for this partition.
    fn requests(&self, name: &str, id: Uuid, partition: i32) -> &'a [u64] {
        let topics = self
            .exchange
            .topics
            .iter()
            .filter(|(topic, _)| if name.is_empty() { topic.id == id } else { topic.name == name });
        topics
            .flat_map(|(_, partitions)| partitions)
            .find(|(index, _)| *index == partition)
            .map_or(&[], |(_, requests)| requests)
    }

    fn answer(&mut self, requests: &[u64], code: i16) {
        // A duplicate sequence means that an earlier try was stored.
        let error = ResponseError::try_from_code(code).filter(|it| *it != ResponseError::DuplicateSequenceNumber);
        let refusal = error.map(|error| format!("{error:?} ({code})"));
        requests.iter().for_each(|request| self.reply.answer(*request, refusal.clone()));
    }

    fn api_versions(&mut self, reply: &mut kafka::ApiVersionsResponse) {
        self.changed = true;
        reply.api_keys.retain_mut(|api| {
            let Ok(key) = ApiKey::try_from(api.api_key) else { return false };
            let renamed = namespace::layout_of(key, self.link.config().namespace.is_some()).map(|(newest, _)| newest);
            let known = request::versions(key).map(|known| known.max);
            api.max_version = known.into_iter().chain(renamed).fold(api.max_version, i16::min);
            api.min_version <= api.max_version
        });
    }

    fn metadata(&mut self, reply: &mut kafka::MetadataResponse) {
        reply.brokers.iter_mut().for_each(|it| self.redirect(it.node_id, &mut it.host, &mut it.port));
        self.errors(reply.topics.iter().map(|topic| topic.error_code).chain([reply.error_code]));
        let mut names = self.link.scene.memo.lock::<TopicNames>();
        for topic in &reply.topics {
            let Some(name) = &topic.name else { continue };
            if topic.error_code == ResponseError::UnknownTopicOrPartition.code() {
                self.link.note_name(Usage::Seeks, name, None);
            }
            names.extend((!topic.topic_id.is_nil()).then(|| (topic.topic_id, name.to_string())));
        }
        drop(names);
        self.report_share();
    }

    fn coordinator(&mut self, reply: &mut kafka::FindCoordinatorResponse) {
        self.redirect(reply.node_id, &mut reply.host, &mut reply.port);
        reply.coordinators.iter_mut().for_each(|it| self.redirect(it.node_id, &mut it.host, &mut it.port));
        self.errors(reply.coordinators.iter().map(|coordinator| coordinator.error_code).chain([reply.error_code]));
    }

    fn cluster(&mut self, reply: &mut kafka::DescribeClusterResponse) {
        reply.brokers.iter_mut().for_each(|it| self.redirect(it.broker_id, &mut it.host, &mut it.port));
        self.errors([reply.error_code]);
    }

    fn fetch(&mut self, reply: &mut kafka::FetchResponse) {
        let (link, exchange) = (self.link, self.exchange);
        reply.node_endpoints.iter_mut().for_each(|it| self.redirect(it.node_id, &mut it.host, &mut it.port));
        self.throttle(1, &mut reply.throttle_time_ms);
        let partitions = reply.responses.iter().flat_map(|topic| &topic.partitions);
        self.errors(partitions.map(|partition| partition.error_code).chain([reply.error_code]));
        if reply.session_id != 0 && !exchange.incremental {
            link.process.memo.lock::<Memory>().keep_session(link.node, reply.session_id, exchange.offsets.clone());
        }
        let inputs = reply
            .responses
            .iter()
            .filter_map(|topic| Some((input_of(link, &topic.topic, topic.topic_id)?, &topic.partitions)));
        for (input, data) in inputs.flat_map(|(input, partitions)| partitions.iter().map(move |data| (input, data))) {
            let partition = Inputs::number(input, data.partition_index);
            let Some((base, last)) = data.records.as_deref().and_then(batch::offsets) else { continue };
            // A batch comes whole, and the client skips what lies before the offset that it asked for.
            let offset = exchange.offsets.get(&partition).map_or(base, |asked| base.max(*asked));
            if offset <= last {
                let first = Position { partition, offset };
                self.note(Wire::Delivered { first, last, count: 0, requested: exchange.sent });
            }
        }
    }

    fn produce(&mut self, reply: &mut kafka::ProduceResponse) {
        reply.node_endpoints.iter_mut().for_each(|it| self.redirect(it.node_id, &mut it.host, &mut it.port));
        self.throttle(1, &mut reply.throttle_time_ms);
        self.errors(reply.responses.iter().flat_map(|topic| &topic.partition_responses).map(|it| it.error_code));
        for topic in &reply.responses {
            let input = input_of(self.link, &topic.name, topic.topic_id);
            for written in &topic.partition_responses {
                let requests = self.requests(&topic.name, topic.topic_id, written.index);
                if let Some(input) = input.filter(|_| written.error_code == 0 && written.base_offset >= 0) {
                    for (&request, offset) in requests.iter().zip(written.base_offset..) {
                        let position = Position { partition: written.index, offset }.in_input(input);
                        self.link.record(Wire::ForwardPlaced { request, position });
                    }
                }
                self.answer(requests, written.error_code);
            }
        }
    }

    fn commit(&mut self, reply: &mut kafka::OffsetCommitResponse) {
        self.throttle(3, &mut reply.throttle_time_ms);
        self.errors(reply.topics.iter().flat_map(|topic| &topic.partitions).map(|partition| partition.error_code));
        for topic in &reply.topics {
            for partition in &topic.partitions {
                self.answer(
                    self.requests(&topic.name, topic.topic_id, partition.partition_index),
                    partition.error_code,
                );
            }
        }
    }

    fn producer_id(&mut self, reply: &mut kafka::InitProducerIdResponse) {
        self.errors([reply.error_code]);
        // The broker says "concurrent" while it aborts what was open.
        if matches!(ResponseError::try_from_code(reply.error_code), None | Some(ResponseError::ConcurrentTransactions))
        {
            self.exchange.if_granted.iter().for_each(|reset| self.link.record(reset.clone()));
        }
    }

    fn partitions_added(&mut self, reply: &mut kafka::AddPartitionsToTxnResponse) {
        let partitions = reply.results_by_topic_v3_and_below.iter().flat_map(|topic| &topic.results_by_partition);
        self.errors(partitions.map(|partition| partition.partition_error_code));
    }

    fn transaction_commit(&mut self, reply: &mut kafka::TxnOffsetCommitResponse) {
        self.throttle(0, &mut reply.throttle_time_ms);
        self.errors(reply.topics.iter().flat_map(|topic| &topic.partitions).map(|partition| partition.error_code));
        for topic in &reply.topics {
            for partition in &topic.partitions {
                self.answer(self.requests(&topic.name, Uuid::nil(), partition.partition_index), partition.error_code);
            }
        }
    }

    fn transaction_end(&mut self, reply: &mut kafka::EndTxnResponse) {
        self.throttle(0, &mut reply.throttle_time_ms);
        self.errors([reply.error_code]);
        self.answer(self.exchange.ending.as_slice(), reply.error_code);
    }

    fn offset_lookup(&mut self, reply: &mut kafka::OffsetFetchResponse) {
        self.throttle(3, &mut reply.throttle_time_ms);
        self.errors(reply.groups.iter().map(|group| group.error_code).chain([reply.error_code]));
        self.errors(reply.topics.iter().flat_map(|topic| &topic.partitions).map(|partition| partition.error_code));
        let topics = reply.groups.iter().flat_map(|group| &group.topics);
        self.errors(topics.flat_map(|topic| &topic.partitions).map(|partition| partition.error_code));
    }

    fn join(&mut self, reply: &mut kafka::JoinGroupResponse) {
        self.errors([reply.error_code]);
        if reply.error_code == 0 && self.exchange.generation.is_some() {
            let name = reply.protocol_name.as_deref().unwrap_or_default();
            let is_cooperative = name == STREAMS_ASSIGNOR || name.to_ascii_lowercase().contains("cooperative");
            self.link.process.memo.lock::<Memory>().cooperative = is_cooperative;
        }
    }

    fn sync(&mut self, reply: &mut kafka::SyncGroupResponse) {
        self.errors([reply.error_code]);
        let Some(generation) = self.exchange.generation.filter(|_| reply.error_code == 0) else { return };
        // The group's leader wrote these bytes. A member that gets nothing may get none at all.
        let mut assignment = Reader::new(&reply.assignment);
        let topics = assignment.i16().and_then(|_version| request::bare_topics(&mut assignment, false));
        let (topics, mut memory) = (topics.unwrap_or_default(), self.link.process.memo.lock::<Memory>());
        let partitions = memory.sync(generation, of_inputs(self.link, &topics).map(|(it, ())| it));
        let protocol = if memory.cooperative { GroupProtocol::Cooperative } else { GroupProtocol::Eager };
        self.note(Wire::Assigned { generation, partitions, protocol });
    }

    fn consumer_heartbeat(&mut self, reply: &mut kafka::ConsumerGroupHeartbeatResponse) {
        self.errors([reply.error_code]);
        self.throttle(0, &mut reply.throttle_time_ms);
        if self.exchange.generation.is_none() {
            return;
        }
        let share = reply.assignment.as_ref().map(|assignment| {
            assignment.topic_partitions.iter().map(|topic| (topic.topic_id, topic.partitions.clone())).collect()
        });
        let memo = &self.link.process.memo;
        match ResponseError::try_from_code(reply.error_code) {
            None if reply.member_epoch > 0 => memo.lock::<Memory>().assign(reply.member_epoch, share),
            Some(ResponseError::FencedMemberEpoch | ResponseError::UnknownMemberId) => {
                self.note(memo.lock::<Memory>().unassign())
            }
            _ => {}
        }
        self.report_share();
    }

    fn report_share(&mut self) {
        let mut memory = self.link.process.memo.lock::<Memory>();
        self.reply.frame.events.extend(memory.report_share(|share| numbered(self.link, share)));
    }
}
