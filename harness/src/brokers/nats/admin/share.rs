//! What a scenario asks of its streams.

use std::{collections::BTreeSet, time::Instant};

use async_nats::{
    HeaderMap, HeaderName, HeaderValue,
    jetstream::{
        ErrorCode, consumer,
        context::ConsumerInfoErrorKind,
        stream::{Config, ConsumerErrorKind, StorageType},
    },
};
use async_trait::async_trait;
use futures::TryStreamExt;
use nix::sys::signal::Signal;

use super::{cluster::ELECTION_PROBE, streams::NatsShare};
use crate::{
    brokers::{
        request::{Outgoing, PublishOptions},
        share::{Access, Share},
    },
    messages::Catalogue,
    model::{Broker, Content, GroupState, Inputs, MessageId, Policy, Position, Role},
    rig::{Context, REQUEST, Result, StackError, within},
};

const DEFAULT_KEY: &str = "none";
const PUBLISHES_IN_FLIGHT: usize = 256;

impl NatsShare {
    /// Each with what it captures.
    async fn create_streams(&self, streams: Vec<(String, Vec<String>)>) -> Result<()> {
        for (name, subjects) in streams {
            let config = Config { name, subjects, storage: StorageType::File, ..Config::default() };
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
}

#[async_trait]
impl Share for NatsShare {
    async fn create(&self, _partitions: i32) -> Result<()> {
        self.create_streams(self.streams()).await
    }

    async fn delete_sources(&self) -> Result<()> {
        for source in self.sources() {
            self.jetstream()?.delete_stream(source).await.to("delete a stream")?;
        }
        Ok(())
    }

    async fn create_sources(&self, _partitions: i32) -> Result<()> {
        self.create_streams(self.streams().into_iter().take(self.sources().len()).collect()).await
    }

    async fn rewind(&self, durable: &str) -> Result<()> {
        for source in self.sources() {
            match self.stream(source).await?.delete_consumer(durable).await {
                Err(error) if matches!(error.kind(), ConsumerErrorKind::JetStream(own) if own.error_code() == ErrorCode::CONSUMER_NOT_FOUND) =>
                    {}
                deleted => _ = deleted.to("delete the durable")?,
            }
        }
        Ok(())
    }

    async fn create_group(&self, name: &str, policy: &Policy) -> Result<()> {
        let (deliver_subject, deliver_group) = self.names.push.clone();
        let config = consumer::Config {
            deliver_subject,
            deliver_group,
            ack_policy: consumer::AckPolicy::Explicit,
            durable_name: Some(name.to_owned()),
            ack_wait: policy.ack_wait(),
            max_deliver: policy.attempts(Broker::Nats).into(),
            // Zero leaves the server's default.
            max_ack_pending: policy.is_ordered(Broker::Nats).into(),
            ..consumer::Config::default()
        };
        for source in self.sources() {
            self.stream(source).await?.create_consumer(config.clone()).await.to("create the durable")?;
        }
        Ok(())
    }

    /// The source's name is random, so any stream that has it in its own is this scenario's, such as one that the
    /// subject made. One failure does not stop the rest from being deleted.
    async fn delete(&self) {
        let Ok(jetstream) = self.jetstream() else { return };
        let listed: Vec<_> = jetstream.stream_names().try_collect().await.unwrap_or_default();
        let derived = listed.into_iter().filter(|name| name.contains(&self.sources()[0]));
        for name in self.streams().into_iter().map(|(name, _)| name).chain(derived).collect::<BTreeSet<_>>() {
            let _ = jetstream.delete_stream(name).await;
        }
    }

    async fn ping(&self) -> Result<()> {
        self.stored().await.map(drop)
    }

    async fn publish(&self, messages: &[Outgoing], options: PublishOptions) -> Result<Vec<Position>> {
        if options != PublishOptions::default() {
            return Err(StackError::Unsupported("NATS has neither codecs nor transactions".into()));
        }
        let jetstream = self.jetstream()?;
        let mut positions = Vec::new();
        for window in messages.chunks(PUBLISHES_IN_FLIGHT) {
            let send = async {
                let mut acks = Vec::new();
                for message in window {
                    let subject = self.subject(message.feed, token(message.key.as_deref())?);
                    let body = message.body.clone().unwrap_or_default();
                    acks.push(jetstream.publish_with_headers(subject, headers(message)?, body).await.to("publish")?);
                }
                for (ack, message) in acks.into_iter().zip(window) {
                    positions.push(at(self.input_of(message.feed), ack.await.to("publish")?.sequence));
                }
                Ok(())
            };
            within(REQUEST, "publish", send).await?;
        }
        Ok(positions)
    }

    async fn observe(&self, durable: &str) -> Result<Vec<GroupState>> {
        let (mut states, limit) = (Vec::new(), if self.is_cluster() { ELECTION_PROBE } else { REQUEST });
        for (input, name) in self.sources().iter().enumerate() {
            let stream = self.stream(name).await?;
            states.push(
                match within(limit, "describe a consumer", async { Ok(stream.consumer_info(durable).await) }).await? {
                    Ok(info) => GroupState {
                        next: vec![at(input, info.ack_floor.stream_sequence + 1)],
                        delivered: info.delivered.stream_sequence as i64,
                        awaiting_ack: info.num_ack_pending as u64,
                    },
                    Err(error) if error.kind() == ConsumerInfoErrorKind::NotFound => GroupState::default(),
                    Err(error) => return Err(error).to("describe a consumer"),
                },
            );
        }
        Ok(states)
    }

    async fn stored(&self) -> Result<Vec<(Position, i64)>> {
        let mut ranges = Vec::new();
        for (input, name) in self.sources().iter().enumerate() {
            let (first, end) = self.range(name).await?;
            ranges.push((at(input, first), end as i64));
        }
        Ok(ranges)
    }

    async fn dead_letters(&self, catalogue: &Catalogue) -> Result<Vec<Content>> {
        let Some((name, _)) = self.destination() else { return Ok(Vec::new()) };
        self.read(&name, |body, headers| catalogue.letter(body, None, headers)).await
    }

    async fn outputs(&self, catalogue: &Catalogue) -> Result<Vec<MessageId>> {
        let Some((name, _)) = self.output() else { return Ok(Vec::new()) };
        Ok(self.read(&name, |body, headers| catalogue.named_by(body, None, headers)).await?.concat())
    }

    async fn truncate(&self) -> Result<()> {
        for source in self.sources() {
            self.stream(source).await?.purge().await.to("purge a stream")?;
        }
        Ok(())
    }

    async fn set_withdrawn(&self, access: Access, withdrawn: bool) -> Result<()> {
        match &self.own {
            Some(own) if self.names.login.is_some() => own.set_withdrawn(access, withdrawn).await,
            _ => Err(StackError::Unsupported("this fault needs a scenario with a login".into())),
        }
    }

    async fn find(&self, role: Role, durable: &str) -> Result<usize> {
        self.find_leader(role, durable).await
    }

    async fn serving(&self, durables: &[String], since: Instant) -> Result<()> {
        self.check_replicas(durables, since).await
    }

    /// NATS confirms an ack up to 100 ms before it writes it down, and a consumer is not to blame for what SIGKILL
    /// would lose. It is cut off already, so it cannot tell that the server gets to finish writing.
    fn kill_signal(&self) -> Signal {
        Signal::SIGINT
    }
}

fn at(input: usize, sequence: u64) -> Position {
    Position { partition: Inputs::number(input, 0), offset: sequence as i64 }
}

fn token(key: Option<&[u8]>) -> Result<&str> {
    let key = key.map_or(Ok(DEFAULT_KEY), str::from_utf8).to("publish")?;
    if key.split('.').any(|token| matches!(token, "" | "*" | ">") || token.contains(char::is_whitespace)) {
        return Err(StackError::failed("publish", format!("the key {key:?} cannot be part of a NATS subject")));
    }
    Ok(key)
}

fn headers(message: &Outgoing) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (name, value) in &message.headers {
        let value = str::from_utf8(value.as_deref().unwrap_or_default()).to("publish")?;
        headers.append(name.parse::<HeaderName>().to("publish")?, value.parse::<HeaderValue>().to("publish")?);
    }
    Ok(headers)
}
