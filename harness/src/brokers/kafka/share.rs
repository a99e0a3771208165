//! One scenario's share of a Kafka cluster: its topics and its user.

use std::{collections::BTreeSet, sync::Arc, time::Instant};

use async_trait::async_trait;
use futures::future::try_join_all;
use nix::sys::signal::Signal;

use super::{
    admin::{Client, Coordinator, Operation, Topic, User, publish},
    launch::Cluster,
};
use crate::{
    brokers::{
        request::{Names, Outgoing, PublishOptions},
        share::{Access, Share},
    },
    messages::Catalogue,
    model::{Content, GroupState, Login, MessageId, Position, Role},
    rig::{Result, StackError, patiently},
};

pub(crate) struct KafkaShare {
    cluster: Arc<Cluster>,
    client: Client,
    namespace: String,
    /// The sources and then the retry topics. These names and the next two are the broker's, with the namespace.
    inputs: Vec<String>,
    dead_letter: Option<String>,
    output: Option<String>,
    source_count: usize,
    login: Option<Login>,
}

impl KafkaShare {
    pub(crate) fn new(cluster: Arc<Cluster>, names: &Names) -> Self {
        let namespace = names.namespace.clone().unwrap_or_default();
        let stored = |name: &String| format!("{namespace}{name}");
        Self {
            client: cluster.client(),
            cluster,
            inputs: names.inputs.names().map(stored).collect(),
            dead_letter: names.dead_letter.as_ref().map(stored),
            output: names.output.as_ref().map(stored),
            source_count: names.inputs.sources.len(),
            login: names.login.clone(),
            namespace,
        }
    }

    fn topic<'a>(&'a self, name: &'a str) -> Topic<'a> {
        Topic { client: &self.client, name }
    }

    fn inputs(&self) -> impl Iterator<Item = Topic<'_>> {
        self.inputs.iter().map(|name| self.topic(name))
    }

    fn sources(&self) -> impl Iterator<Item = Topic<'_>> {
        self.inputs().take(self.source_count)
    }

    fn destination(&self) -> Option<Topic<'_>> {
        Some(self.topic(self.dead_letter.as_ref()?))
    }

    fn output(&self) -> Option<Topic<'_>> {
        Some(self.topic(self.output.as_ref()?))
    }

    fn topics(&self) -> impl Iterator<Item = Topic<'_>> {
        self.inputs().chain(self.output()).chain(self.destination())
    }

    fn group(&self, name: &str) -> String {
        format!("{}{name}", self.namespace)
    }

    fn user(&self) -> Option<User<'_>> {
        Some(User { client: &self.client, login: self.login.as_ref()?, listeners: &self.cluster.scram })
    }
}

#[async_trait]
impl Share for KafkaShare {
    async fn create(&self, partitions: i32) -> Result<()> {
        let sizes = self.inputs().chain(self.output()).map(|topic| (topic, partitions));
        let sizes = sizes.chain(self.destination().map(|topic| (topic, 1)));
        try_join_all(sizes.map(|(topic, partitions)| topic.create(partitions)).collect::<Vec<_>>()).await?;
        if self.cluster.fleet.as_ref().is_some_and(|fleet| fleet.servers.len() > 1) {
            patiently(|| self.serving(&[], Instant::now())).await?;
        }
        match self.user() {
            Some(user) => user.create().await,
            None => Ok(()),
        }
    }

    /// One failure does not stop the rest from being deleted.
    async fn delete(&self) {
        let mut topics: BTreeSet<_> = self.topics().map(|topic| topic.name.to_owned()).collect();
        // The subject may have made more, as Kafka Streams does. Free names all begin with the first source's random one.
        let own = if self.namespace.is_empty() { &self.inputs[0] } else { &self.namespace };
        topics.extend(self.client.topics().await.into_iter().flatten().filter(|name| name.starts_with(own)));
        for name in &topics {
            let _ = self.topic(name).delete().await;
        }
        if let Some(user) = self.user() {
            let _ = user.delete().await;
        }
    }

    fn kill_signal(&self) -> Signal {
        Signal::SIGKILL
    }

    async fn ping(&self) -> Result<()> {
        self.client.nodes().await.map(drop)
    }

    async fn serving(&self, _: &[String], _: Instant) -> Result<()> {
        let topics: Vec<_> = self.topics().collect();
        for topic in &topics {
            topic.stored().await?;
        }
        self.client.whole(&topics.iter().map(|topic| topic.name).collect::<Vec<_>>()).await
    }

    fn avoid(&self, node: Option<usize>) {
        self.client.set_down(node.map(|index| self.cluster.plain[index].address.as_str()));
    }

    async fn find(&self, role: Role, group: &str) -> Result<usize> {
        let (group, first) = (&self.group(group), self.topic(&self.inputs[0]));
        let address = match (role, self.destination()) {
            (Role::Coordinator, _) => patiently(|| self.client.coordinator(Coordinator::Group, group)).await?,
            (Role::DeadLetterLeader, Some(destination)) => patiently(|| destination.leader(0)).await?,
            _ => patiently(|| first.leader(0)).await?,
        };
        let index = self.cluster.plain.iter().position(|listener| listener.address == address);
        index.ok_or_else(|| StackError::failed("find a Kafka node", format!("none listens at {address}")))
    }

    async fn publish(&self, messages: &[Outgoing], options: PublishOptions) -> Result<Vec<Position>> {
        let mut positions = Vec::new();
        for run in messages.chunk_by(|left, right| left.feed == right.feed) {
            let placed = publish::publish(self.topic(&self.inputs[run[0].feed]), run, options).await?;
            positions.extend(placed.into_iter().map(|own| own.in_input(run[0].feed)));
        }
        Ok(positions)
    }

    async fn observe(&self, group: &str) -> Result<Vec<GroupState>> {
        let group = self.group(group);
        let next = patiently(|| self.client.commits(&group, &self.inputs)).await?;
        Ok(vec![GroupState { next, ..GroupState::default() }])
    }

    async fn stored(&self) -> Result<Vec<(Position, i64)>> {
        let mut ranges = Vec::new();
        for (input, source) in self.sources().enumerate() {
            ranges.extend(
                patiently(|| source.stored()).await?.into_iter().map(|(first, end)| (first.in_input(input), end)),
            );
        }
        Ok(ranges)
    }

    async fn dead_letters(&self, catalogue: &Catalogue) -> Result<Vec<Content>> {
        let Some(destination) = self.destination() else { return Ok(Vec::new()) };
        destination.read_committed(&|body, key, headers| catalogue.letter(body, key, headers)).await
    }

    async fn outputs(&self, catalogue: &Catalogue) -> Result<Vec<MessageId>> {
        let Some(output) = self.output() else { return Ok(Vec::new()) };
        Ok(output.read_committed(&|body, key, headers| catalogue.named_by(body, key, headers)).await?.concat())
    }

    async fn grow(&self, partitions: i32) -> Result<()> {
        for source in self.sources() {
            source.grow(partitions).await?;
        }
        Ok(())
    }

    async fn truncate(&self) -> Result<()> {
        for source in self.sources() {
            patiently(|| source.truncate()).await?;
        }
        Ok(())
    }

    async fn delete_sources(&self) -> Result<()> {
        for source in self.sources() {
            source.delete().await?;
            patiently(|| source.is_gone()).await?;
        }
        Ok(())
    }

    async fn create_sources(&self, partitions: i32) -> Result<()> {
        try_join_all(self.sources().map(|source| source.create(partitions)).collect::<Vec<_>>()).await.map(drop)
    }

    async fn rewind(&self, group: &str) -> Result<()> {
        let group = self.group(group);
        for source in self.sources() {
            patiently(|| source.rewind(&group)).await?;
        }
        Ok(())
    }

    async fn set_compacting(&self, compacting: bool) -> Result<()> {
        try_join_all(self.sources().map(|source| source.set_compacting(compacting)).collect::<Vec<_>>()).await.map(drop)
    }

    async fn is_compact(&self) -> Result<bool> {
        Ok(!try_join_all(self.sources().map(Topic::is_compact).collect::<Vec<_>>()).await?.contains(&false))
    }

    async fn set_withdrawn(&self, access: Access, withdrawn: bool) -> Result<()> {
        let lacking = |what| StackError::Unsupported(format!("this fault needs a scenario with {what}"));
        let user = self.user().ok_or_else(|| lacking("a login"))?;
        match access {
            Access::Password => user.set_revoked(withdrawn).await,
            Access::Source => {
                try_join_all(self.inputs.iter().map(|name| user.set_denied(Operation::Read, name, withdrawn)))
                    .await
                    .map(drop)
            }
            Access::DeadLetter => {
                let destination = self.destination().ok_or_else(|| lacking("a dead-letter destination"))?;
                user.set_denied(Operation::Write, destination.name, withdrawn).await
            }
        }
    }
}
