//! One scenario's share of a NATS server: the streams of its sources, its dead letters and its output.

use std::sync::Mutex;

use async_nats::{
    Client,
    connection::State,
    jetstream::{self, stream::Stream},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{
    brokers::{
        nats::{
            launch::{OwnServers, connect},
            wire::headers_in,
        },
        request::Names,
    },
    rig::{Context, REQUEST, Result, StackError},
    subject::overlap,
    sync::lock,
};

const READ: &str = "read a stored message";

pub(crate) struct NatsShare {
    client: Mutex<Client>,
    /// `None` on a server that this run did not start.
    pub(super) own: Option<OwnServers>,
    pub(super) names: Names,
}

impl NatsShare {
    pub(crate) async fn on_own(own: OwnServers, names: Names) -> Result<Self> {
        let client = own.fleet.ready(|| own.connect(0)).await?;
        Ok(Self { client: Mutex::new(client), own: Some(own), names })
    }

    pub(crate) async fn on_shared(address: &str, names: Names) -> Result<Self> {
        Ok(Self { client: Mutex::new(connect(address, None).await?), own: None, names })
    }

    pub(super) fn is_cluster(&self) -> bool {
        self.own.as_ref().is_some_and(|own| own.ports.len() > 1)
    }

    pub(super) fn use_client(&self, client: Client) {
        *lock(&self.client) = client;
    }

    /// Fails at once while the server is away, where the client would queue the request.
    pub(super) fn jetstream(&self) -> Result<jetstream::Context> {
        let client = lock(&self.client).clone();
        if client.connection_state() != State::Connected {
            return Err(StackError::failed("reach NATS", "the connection is lost"));
        }
        Ok(context(client))
    }

    pub(super) async fn stream(&self, name: &str) -> Result<Stream<()>> {
        self.jetstream()?.get_stream_no_info(name).await.to("find a stream")
    }

    pub(super) fn sources(&self) -> &[String] {
        &self.names.inputs.sources
    }

    /// One stream has all the feeds, or each has one.
    pub(super) fn input_of(&self, feed: usize) -> usize {
        feed.min(self.sources().len() - 1)
    }

    pub(super) fn subject(&self, feed: usize, key: &str) -> String {
        let first_word = key.split('.').next().unwrap_or(key);
        self.names.feeds[feed].replace('*', first_word).replace('>', key)
    }

    /// The stream that captures the dead-letter subject, and that subject.
    pub(super) fn destination(&self) -> Option<(String, String)> {
        Some((format!("{}-dead-letter", self.sources()[0]), self.names.dead_letter.clone()?))
    }

    /// The same for the output.
    pub(super) fn output(&self) -> Option<(String, String)> {
        Some((format!("{}-output", self.sources()[0]), self.names.output.clone()?))
    }

    /// Each with what it captures.
    pub(super) fn streams(&self) -> Vec<(String, Vec<String>)> {
        let mut streams: Vec<_> = self.sources().iter().map(|name| (name.clone(), Vec::new())).collect();
        self.names
            .feeds
            .iter()
            .enumerate()
            .for_each(|(feed, subject)| streams[self.input_of(feed)].1.push(subject.clone()));
        let is_captured = |subject: &&String| self.names.feeds.iter().any(|feed| overlap(feed, subject));
        streams[0].1.extend(self.names.inputs.retry.iter().filter(|subject| !is_captured(subject)).cloned());
        streams
            .extend(self.destination().into_iter().chain(self.output()).map(|(name, subject)| (name, vec![subject])));
        streams
    }

    /// Describes each message of the stream by its body and headers.
    pub(super) async fn read<T>(
        &self,
        name: &str,
        describe: impl Fn(&[u8], Vec<(&str, &[u8])>) -> T,
    ) -> Result<Vec<T>> {
        let ((first, end), mut described) = (self.range(name).await?, Vec::new());
        for sequence in first..end {
            // The client's own call keeps only the last value of a repeated header.
            let reply: Value = self
                .jetstream()?
                .request(format!("STREAM.MSG.GET.{name}"), &json!({ "seq": sequence }))
                .await
                .to(READ)?;
            let message = reply.get("message").ok_or_else(|| reply["error"].to_string()).to(READ)?;
            let decode = |field: &str| BASE64_STANDARD.decode(message[field].as_str().unwrap_or_default()).to(READ);
            described.push(describe(&decode("data")?, headers_in(&decode("hdrs")?).collect()));
        }
        Ok(described)
    }

    /// The first sequence held, and one past the last.
    pub(super) async fn range(&self, stream: &str) -> Result<(u64, u64)> {
        let state = self.stream(stream).await?.get_info().await.to("describe a stream")?.state;
        // A stream that never held a message says that its first is 0.
        Ok((state.first_sequence.max(1), state.last_sequence + 1))
    }
}

/// Succeeds if a server that this run did not start lets us use JetStream.
pub(crate) async fn probe(address: &str) -> Result<()> {
    context(connect(address, None).await?).query_account().await.to("use JetStream").map(drop)
}

fn context(client: Client) -> jetstream::Context {
    jetstream::ContextBuilder::new().timeout(REQUEST).ack_timeout(REQUEST).build(client)
}
