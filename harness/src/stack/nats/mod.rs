//! One scenario's share of a NATS server: its source stream and its dead-letter stream.

mod cluster;
mod server;

use std::{collections::BTreeSet, sync::Mutex};

use async_nats::{
    Client, HeaderMap, HeaderName, HeaderValue,
    connection::State,
    jetstream::{
        self,
        consumer::pull,
        context::ConsumerInfoErrorKind,
        stream::{Config, StorageType, Stream},
    },
};
use futures::TryStreamExt;
pub(super) use server::{OwnServers, connect};

use self::cluster::ELECTION_PROBE;
use super::{
    Names, Outgoing, PublishOptions,
    error::{Context, REQUEST, Result, StackError, within},
    lease::Access,
};
use crate::{
    Broker,
    history::{Content, GroupState, Position},
    policy::Policy,
    sync::lock,
};

const DEFAULT_KEY: &str = "none";
const PUBLISHES_IN_FLIGHT: usize = 256;

pub(super) struct NatsShare {
    client: Mutex<Client>,
    /// `None` on a server that this run did not start.
    own: Option<OwnServers>,
    names: Names,
}

impl NatsShare {
    pub(super) async fn on_own(own: OwnServers, names: Names) -> Result<Self> {
        let client = own.fleet.ready(|| own.connect(0)).await?;
        Ok(Self { client: Mutex::new(client), own: Some(own), names })
    }

    pub(super) async fn on_shared(address: &str, names: Names) -> Result<Self> {
        Ok(Self { client: Mutex::new(connect(address, None).await?), own: None, names })
    }

    fn is_cluster(&self) -> bool {
        self.own.as_ref().is_some_and(|own| own.ports.len() > 1)
    }

    fn use_client(&self, client: Client) {
        *lock(&self.client) = client;
    }

    /// Fails at once while the server is away, where the client would queue the request.
    fn jetstream(&self) -> Result<jetstream::Context> {
        let client = lock(&self.client).clone();
        if client.connection_state() != State::Connected {
            return Err(StackError::failed("reach NATS", "the connection is lost"));
        }
        Ok(context(client))
    }

    async fn stream(&self, name: &str) -> Result<Stream<()>> {
        self.jetstream()?.get_stream_no_info(name).await.to("find a stream")
    }

    fn subject(&self, key: &str) -> String {
        format!("{}.{key}", self.names.subject_prefix)
    }

    /// The stream that captures the dead-letter subject, and that subject.
    fn destination(&self) -> Option<(String, String)> {
        Some((format!("{}-dead-letter", self.names.source), self.names.dead_letter.clone()?))
    }

    fn streams(&self) -> Vec<(String, String)> {
        [(self.names.source.clone(), self.subject(">"))].into_iter().chain(self.destination()).collect()
    }

    pub(super) async fn create(&self) -> Result<()> {
        for (name, subject) in self.streams() {
            let config = Config { name, subjects: vec![subject], storage: StorageType::File, ..Config::default() };
            let create =
                |config| async { self.jetstream()?.create_stream(config).await.to("create a stream").map(drop) };
            match self.own.as_ref().filter(|_| self.is_cluster()) {
                // It fails until the servers have found each other.
                Some(own) => {
                    let config = Config { num_replicas: own.ports.len(), ..config };
                    own.fleet.ready(|| within(ELECTION_PROBE, "create a stream", create(config.clone()))).await?;
                }
                None => create(config).await?,
            }
        }
        Ok(())
    }

    pub(super) async fn create_durable(&self, name: &str, policy: &Policy) -> Result<()> {
        let config = pull::Config {
            durable_name: Some(name.to_owned()),
            ack_wait: policy.ack_wait(),
            max_deliver: policy.attempts(Broker::Nats).into(),
            // Zero leaves the server's default.
            max_ack_pending: policy.is_ordered(Broker::Nats).into(),
            ..pull::Config::default()
        };
        self.stream(&self.names.source).await?.create_consumer(config).await.to("create the durable").map(drop)
    }

    /// The source's name is random, so any stream that has it in its own is this scenario's, such as one that the
    /// subject made. One failure does not stop the rest from being deleted.
    pub(super) async fn delete(&self) {
        let Ok(jetstream) = self.jetstream() else { return };
        let listed: Vec<_> = jetstream.stream_names().try_collect().await.unwrap_or_default();
        let derived = listed.into_iter().filter(|name| name.contains(&self.names.source));
        for name in self.streams().into_iter().map(|(name, _)| name).chain(derived).collect::<BTreeSet<_>>() {
            let _ = jetstream.delete_stream(name).await;
        }
    }

    pub(super) async fn ping(&self) -> Result<()> {
        self.stored().await.map(drop)
    }

    pub(super) async fn publish(&self, messages: &[Outgoing], options: PublishOptions) -> Result<Vec<Position>> {
        if options != PublishOptions::default() {
            return Err(StackError::Unsupported("NATS has neither codecs nor transactions".into()));
        }
        let jetstream = self.jetstream()?;
        let mut positions = Vec::new();
        for window in messages.chunks(PUBLISHES_IN_FLIGHT) {
            let send = async {
                let mut acks = Vec::new();
                for message in window {
                    let subject = self.subject(token(message.key.as_deref())?);
                    let body = message.body.clone().unwrap_or_default();
                    acks.push(jetstream.publish_with_headers(subject, headers(message)?, body).await.to("publish")?);
                }
                for ack in acks {
                    positions.push(at(ack.await.to("publish")?.sequence));
                }
                Ok(())
            };
            within(REQUEST, "publish", send).await?;
        }
        Ok(positions)
    }

    pub(super) async fn observe(&self, durable: &str) -> Result<GroupState> {
        let (stream, limit) =
            (self.stream(&self.names.source).await?, if self.is_cluster() { ELECTION_PROBE } else { REQUEST });
        match within(limit, "describe a consumer", async { Ok(stream.consumer_info(durable).await) }).await? {
            Ok(info) => Ok(GroupState {
                next: vec![at(info.ack_floor.stream_sequence + 1)],
                delivered: info.delivered.stream_sequence as i64,
                awaiting_ack: info.num_ack_pending as u64,
            }),
            Err(error) if error.kind() == ConsumerInfoErrorKind::NotFound => Ok(GroupState::default()),
            Err(error) => Err(error).to("describe a consumer"),
        }
    }

    /// The first sequence held, and one past the last.
    async fn range(&self, stream: &str) -> Result<(u64, u64)> {
        let state = self.stream(stream).await?.get_info().await.to("describe a stream")?.state;
        // A stream that never held a message says that its first is 0.
        Ok((state.first_sequence.max(1), state.last_sequence + 1))
    }

    pub(super) async fn stored(&self) -> Result<Vec<(Position, i64)>> {
        let (first, end) = self.range(&self.names.source).await?;
        Ok(vec![(at(first), end as i64)])
    }

    pub(super) async fn dead_letters(&self) -> Result<Vec<Content>> {
        let Some((name, _)) = self.destination() else { return Ok(Vec::new()) };
        let (stream, (first, end)) = (self.stream(&name).await?, self.range(&name).await?);
        let mut contents = Vec::new();
        for sequence in first..end {
            let message = stream.get_raw_message(sequence).await.to("read a dead letter")?;
            let headers = message.headers.iter().flat_map(|(name, values)| {
                values.iter().map(move |value| (AsRef::<str>::as_ref(name), value.as_str().as_bytes()))
            });
            contents.push(Content::of(&message.payload, None, headers));
        }
        Ok(contents)
    }

    pub(super) async fn truncate(&self) -> Result<()> {
        self.stream(&self.names.source).await?.purge().await.to("purge a stream").map(drop)
    }

    pub(super) async fn set_withdrawn(&self, access: Access, withdrawn: bool) -> Result<()> {
        match &self.own {
            Some(own) if self.names.login.is_some() => own.set_withdrawn(access, withdrawn).await,
            _ => Err(StackError::Unsupported("this fault needs a scenario with a login".into())),
        }
    }
}

/// Succeeds if a server that this run did not start lets us use JetStream.
pub(super) async fn probe(address: &str) -> Result<()> {
    context(connect(address, None).await?).query_account().await.to("use JetStream").map(drop)
}

fn context(client: Client) -> jetstream::Context {
    jetstream::ContextBuilder::new().timeout(REQUEST).ack_timeout(REQUEST).build(client)
}

fn at(sequence: u64) -> Position {
    Position { partition: 0, offset: sequence as i64 }
}

fn token(key: Option<&str>) -> Result<&str> {
    let key = key.unwrap_or(DEFAULT_KEY);
    if key.split('.').any(|token| matches!(token, "" | "*" | ">") || token.contains(char::is_whitespace)) {
        return Err(StackError::failed("publish", format!("the key {key:?} cannot be part of a NATS subject")));
    }
    Ok(key)
}

fn headers(message: &Outgoing) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (name, value) in &message.headers {
        headers.append(name.parse::<HeaderName>().to("publish")?, value.parse::<HeaderValue>().to("publish")?);
    }
    Ok(headers)
}
