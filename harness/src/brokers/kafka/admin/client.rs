//! Sends single Kafka requests to the right node.
//!
//! librdkafka has no calls for ACLs or SCRAM users and does not let its caller choose what shares a batch. Each
//! request goes out in one fixed version that Kafka 2.8 to 4 all accept.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Mutex,
    time::Duration,
};

use bytes::{Bytes, BytesMut};
use futures::{SinkExt, StreamExt};
use kafka_protocol::{
    ResponseError,
    messages::{
        FindCoordinatorRequest, MetadataRequest, MetadataResponse, OffsetFetchRequest, RequestHeader, ResponseHeader,
        TopicName, metadata_request::MetadataRequestTopic,
    },
    protocol::{Decodable, Encodable, HeaderVersion, Request, StrBytes},
};
use tokio::net::TcpStream;
use tokio_util::codec::{Framed, LengthDelimitedCodec};

use crate::{
    model::{Inputs, Position},
    rig::{Context, REQUEST, Result, StackError, host::join_address, patiently, within},
    sync::lock,
};

/// How long the broker may work on a request, inside our own deadline for it.
pub(crate) const BROKER_TIMEOUT_MS: i32 = 45_000;
const CONNECT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 64 << 20;
const CORRELATION_ID: i32 = 0x61636b69;
const TAKEOVER: &str = "another Kafka node to take over";
const METADATA_VERSION: i16 = 7;
pub(super) const WARM_UP_NAME: &str = "ackid-warm-up";
const INTERNAL_TOPICS: [&str; 2] = ["__consumer_offsets", "__transaction_state"];

pub(crate) fn text(text: &str) -> StrBytes {
    StrBytes::from_string(text.to_owned())
}

pub(crate) fn topic_name(name: &str) -> TopicName {
    TopicName(text(name))
}

/// An error for the first code that is one.
pub(crate) fn accepted(action: &'static str, codes: impl IntoIterator<Item = i16>) -> Result<()> {
    let refusal = codes.into_iter().find_map(ResponseError::try_from_code);
    refusal.map_or(Ok(()), |error| Err(StackError::Refused { action, error }))
}

pub(crate) struct Connection(Framed<TcpStream, LengthDelimitedCodec>);

impl Connection {
    pub(crate) async fn open(address: &str) -> Result<Self> {
        let failed = |error| StackError::failed("reach Kafka", format!("{address}: {error}"));
        let stream =
            within(CONNECT, "reach Kafka", async { TcpStream::connect(address).await.map_err(failed) }).await?;
        stream.set_nodelay(true).map_err(failed)?;
        Ok(Self(LengthDelimitedCodec::builder().max_frame_length(MAX_REPLY_BYTES).new_framed(stream)))
    }

    pub(crate) async fn call<R: Request>(&mut self, version: i16, request: &R) -> Result<R::Response> {
        const ACTION: &str = "get an answer from Kafka";
        let header = RequestHeader::default()
            .with_request_api_key(R::KEY)
            .with_request_api_version(version)
            .with_correlation_id(CORRELATION_ID)
            .with_client_id(Some(text("ackid")));
        let mut frame = BytesMut::new();
        header.encode(&mut frame, R::header_version(version)).to(ACTION)?;
        request.encode(&mut frame, version).to(ACTION)?;
        let exchange = async {
            self.0.send(frame.freeze()).await.to(ACTION)?;
            self.0.next().await.ok_or("it closed the connection").to(ACTION)?.to(ACTION)
        };
        let mut reply: Bytes = within(REQUEST, ACTION, exchange).await?.freeze();
        // The decoder trusts lengths, so it must not see another protocol's bytes.
        if !reply.starts_with(&CORRELATION_ID.to_be_bytes()) {
            return Err(StackError::failed(ACTION, "the reply is not in Kafka's protocol"));
        }
        ResponseHeader::decode(&mut reply, R::Response::header_version(version)).to(ACTION)?;
        R::Response::decode(&mut reply, version).to(ACTION)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Coordinator {
    Group = 0,
    Transaction = 1,
}

pub(crate) struct Client {
    bootstrap: Vec<String>,
    /// The node that was stopped, and that the others may still point to.
    down: Mutex<Option<String>>,
    /// A connection is out of here while in use, so a cancelled call leaves no half-read reply behind.
    idle: Mutex<HashMap<String, Connection>>,
    group_coordinators: Mutex<HashMap<String, String>>,
}

impl Client {
    pub(crate) fn new(bootstrap: &str) -> Self {
        Self::of(vec![bootstrap.to_owned()])
    }

    pub(crate) fn of(bootstrap: Vec<String>) -> Self {
        Self { bootstrap, down: Mutex::default(), idle: Mutex::default(), group_coordinators: Mutex::default() }
    }

    pub(crate) fn set_down(&self, address: Option<&str>) {
        *lock(&self.down) = address.map(String::from);
        lock(&self.idle).clear();
    }

    pub(crate) fn is_down(&self, address: &str) -> bool {
        lock(&self.down).as_deref() == Some(address)
    }

    pub(crate) async fn call<R: Request>(&self, version: i16, request: &R) -> Result<R::Response> {
        let node = self.bootstrap.iter().find(|address| !self.is_down(address));
        self.call_node(node.ok_or(StackError::Pending(TAKEOVER))?, version, request).await
    }

    pub(crate) async fn call_node<R: Request>(&self, address: &str, version: i16, request: &R) -> Result<R::Response> {
        if self.is_down(address) {
            return Err(StackError::Pending(TAKEOVER));
        }
        let idle = lock(&self.idle).remove(address);
        let mut connection = match idle {
            Some(connection) => connection,
            None => Connection::open(address).await?,
        };
        let response = connection.call(version, request).await?;
        lock(&self.idle).insert(address.to_owned(), connection);
        Ok(response)
    }

    async fn metadata(&self, topic: Option<&str>) -> Result<MetadataResponse> {
        self.call(METADATA_VERSION, &metadata_request(topic)).await
    }

    /// Succeeds if every node that is up has just those nodes in sync for these topics and for Kafka's own.
    pub(crate) async fn whole(&self, topics: &[&str]) -> Result<()> {
        let up: Vec<_> = self.bootstrap.iter().filter(|address| !self.is_down(address)).collect();
        self.commits(WARM_UP_NAME, &[]).await?;
        self.coordinator(Coordinator::Transaction, WARM_UP_NAME).await?;
        let request = metadata_request(topics.iter().copied().chain(INTERNAL_TOPICS));
        for address in &up {
            let metadata = self.call_node(address, METADATA_VERSION, &request).await?;
            accepted("describe a topic", metadata.topics.iter().map(|topic| topic.error_code))?;
            let mut partitions = metadata.topics.iter().flat_map(|topic| &topic.partitions);
            if metadata.brokers.len() != up.len() || partitions.any(|partition| partition.isr_nodes.len() != up.len()) {
                return Err(StackError::Pending("Kafka's nodes to be in sync"));
            }
        }
        Ok(())
    }

    /// Each node's id, and the name and port that it advertises.
    pub(crate) async fn nodes(&self) -> Result<Vec<(i32, String, u16)>> {
        let brokers = self.metadata(None).await?.brokers;
        let mut nodes: Vec<_> =
            brokers.iter().map(|node| (node.node_id.0, node.host.to_string(), node.port as u16)).collect();
        nodes.sort();
        Ok(nodes)
    }

    /// Where to send administrative requests: only a cluster without ZooKeeper forwards them.
    pub(crate) async fn controller(&self) -> Result<String> {
        let metadata = self.metadata(None).await?;
        address_of(&metadata, metadata.controller_id.0).ok_or(StackError::Pending("Kafka to have a controller"))
    }

    /// The address of each partition's leader.
    pub(crate) async fn leaders(&self, topic: &str) -> Result<BTreeMap<i32, String>> {
        let metadata = self.metadata(Some(topic)).await?;
        accepted("describe a topic", metadata.topics.iter().map(|topic| topic.error_code))?;
        let partitions = metadata.topics.iter().flat_map(|topic| &topic.partitions);
        partitions
            .map(|partition| Some((partition.partition_index, address_of(&metadata, partition.leader_id.0)?)))
            .collect::<Option<_>>()
            .ok_or(StackError::Pending("every partition to have a leader"))
    }

    pub(crate) async fn coordinator(&self, kind: Coordinator, key: &str) -> Result<String> {
        let request = FindCoordinatorRequest::default().with_key(text(key)).with_key_type(kind as i8);
        let found = self.call(2, &request).await?;
        accepted("find a coordinator", [found.error_code])?;
        Ok(join_address(&found.host, found.port as u16))
    }

    pub(crate) async fn topics(&self) -> Result<Vec<String>> {
        let metadata = self.call(METADATA_VERSION, &metadata_request([]).with_topics(None)).await?;
        Ok(metadata.topics.iter().filter_map(|topic| Some(topic.name.as_ref()?.to_string())).collect())
    }

    /// The group's commits on these topics, by partition.
    pub(crate) async fn commits(&self, group: &str, topics: &[String]) -> Result<Vec<Position>> {
        let known = lock(&self.group_coordinators).remove(group);
        let coordinator = match known {
            Some(address) => address,
            None => self.coordinator(Coordinator::Group, group).await?,
        };
        let request = OffsetFetchRequest::default().with_group_id(text(group).into()).with_topics(None);
        let response = self.call_node(&coordinator, 5, &request).await?;
        accepted("read a group's commits", [response.error_code])?;
        lock(&self.group_coordinators).insert(group.to_owned(), coordinator);
        let mut commits = Vec::new();
        for topic in &response.topics {
            let Some(input) = topics.iter().position(|own| *own == *topic.name.0) else { continue };
            accepted("read a group's commits", topic.partitions.iter().map(|partition| partition.error_code))?;
            let committed = topic.partitions.iter().filter(|partition| partition.committed_offset >= 0);
            commits.extend(committed.map(|own| Position {
                partition: Inputs::number(input, own.partition_index),
                offset: own.committed_offset,
            }));
        }
        commits.sort();
        Ok(commits)
    }

    /// The first use of a group creates and loads the offsets topic, which no scenario should wait for.
    pub(crate) async fn warm_up(&self) -> Result<()> {
        patiently(|| self.commits(WARM_UP_NAME, &[])).await?;
        patiently(|| self.serves_transactions()).await
    }
}

fn metadata_request<'a>(topics: impl IntoIterator<Item = &'a str>) -> MetadataRequest {
    let topics = topics.into_iter().map(|name| MetadataRequestTopic::default().with_name(Some(topic_name(name))));
    MetadataRequest::default().with_topics(Some(topics.collect())).with_allow_auto_topic_creation(false)
}

fn address_of(metadata: &MetadataResponse, id: i32) -> Option<String> {
    let node = metadata.brokers.iter().find(|node| node.node_id.0 == id)?;
    Some(join_address(&node.host, node.port as u16))
}
