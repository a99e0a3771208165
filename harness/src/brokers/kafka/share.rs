//! One scenario's share of a Kafka cluster: its topics and its user.

use std::{sync::Arc, time::Instant};

use async_trait::async_trait;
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
    model::{Content, GroupState, Position, Role},
    rig::{Result, StackError, patiently},
};

pub(crate) struct KafkaShare {
    cluster: Arc<Cluster>,
    client: Client,
    names: Names,
}

impl KafkaShare {
    pub(crate) fn new(cluster: Arc<Cluster>, names: Names) -> Self {
        Self { client: cluster.client(), cluster, names }
    }

    fn source(&self) -> Topic<'_> {
        Topic { client: &self.client, name: &self.names.source }
    }

    fn destination(&self) -> Option<Topic<'_>> {
        Some(Topic { client: &self.client, name: self.names.dead_letter.as_ref()? })
    }

    fn user(&self) -> Option<User<'_>> {
        Some(User { client: &self.client, login: self.names.login.as_ref()?, listeners: &self.cluster.scram })
    }
}

#[async_trait]
impl Share for KafkaShare {
    async fn create(&self, partitions: i32) -> Result<()> {
        self.source().create(partitions).await?;
        if let Some(destination) = self.destination() {
            destination.create(1).await?;
        }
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
        for topic in [Some(self.source()), self.destination()].into_iter().flatten() {
            let _ = topic.delete().await;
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
        let topics: Vec<_> = [Some(self.source()), self.destination()].into_iter().flatten().collect();
        for topic in &topics {
            topic.stored().await?;
        }
        self.client.whole(&topics.iter().map(|topic| topic.name).collect::<Vec<_>>()).await
    }

    fn avoid(&self, node: Option<usize>) {
        self.client.set_down(node.map(|index| self.cluster.plain[index].address.as_str()));
    }

    async fn find(&self, role: Role, group: &str) -> Result<usize> {
        let address = match (role, self.destination()) {
            (Role::Coordinator, _) => patiently(|| self.client.coordinator(Coordinator::Group, group)).await?,
            (Role::DeadLetterLeader, Some(destination)) => patiently(|| destination.leader(0)).await?,
            _ => patiently(|| self.source().leader(0)).await?,
        };
        let index = self.cluster.plain.iter().position(|listener| listener.address == address);
        index.ok_or_else(|| StackError::failed("find a Kafka node", format!("none listens at {address}")))
    }

    async fn publish(&self, messages: &[Outgoing], options: PublishOptions) -> Result<Vec<Position>> {
        publish::publish(self.source(), messages, options).await
    }

    async fn observe(&self, group: &str) -> Result<GroupState> {
        let next = patiently(|| self.client.commits(group, &self.names.source)).await?;
        Ok(GroupState { next, ..GroupState::default() })
    }

    async fn stored(&self) -> Result<Vec<(Position, i64)>> {
        patiently(|| self.source().stored()).await
    }

    async fn dead_letters(&self) -> Result<Vec<Content>> {
        match self.destination() {
            Some(destination) => patiently(|| destination.read_all()).await,
            None => Ok(Vec::new()),
        }
    }

    async fn grow(&self, partitions: i32) -> Result<()> {
        self.source().grow(partitions).await
    }

    async fn truncate(&self) -> Result<()> {
        patiently(|| self.source().truncate()).await
    }

    async fn set_withdrawn(&self, access: Access, withdrawn: bool) -> Result<()> {
        let lacking = |what| StackError::Unsupported(format!("this fault needs a scenario with {what}"));
        let user = self.user().ok_or_else(|| lacking("a login"))?;
        match access {
            Access::Password => user.set_revoked(withdrawn).await,
            Access::Source => user.set_denied(Operation::Read, &self.names.source, withdrawn).await,
            Access::DeadLetter => {
                let destination = self.destination().ok_or_else(|| lacking("a dead-letter destination"))?;
                user.set_denied(Operation::Write, destination.name, withdrawn).await
            }
        }
    }
}
