//! Asks JetStream who leads its streams and consumers, and whether their replicas keep up.

use std::time::{Duration, Instant};

use async_nats::jetstream::{context::ConsumerInfoErrorKind, stream::ClusterInfo};

use super::streams::NatsShare;
use crate::{
    brokers::nats::launch::server_name,
    model::Role,
    rig::{Context, Result, StackError, patiently, within},
};

/// While it has no leader, JetStream leaves a request unanswered.
pub(super) const ELECTION_PROBE: Duration = Duration::from_secs(2);

impl NatsShare {
    /// Succeeds once the servers that are up lead the streams and these durables, and have all been heard of `since`.
    pub(super) async fn check_replicas(&self, durables: &[String], since: Instant) -> Result<()> {
        let Some(own) = &self.own else { return self.range(&self.sources()[0]).await.map(drop) };
        for index in own.up() {
            self.use_client(own.connect(index).await?);
        }
        if !self.is_cluster() {
            return self.range(&self.sources()[0]).await.map(drop);
        }
        let up: Vec<_> = own.up().map(server_name).collect();
        let is_whole = |group: ClusterInfo| {
            let followers = group.replicas.iter().filter(|peer| peer.current && peer.active < since.elapsed());
            let heard: Vec<_> = followers.map(|peer| &peer.name).chain(&group.leader).collect();
            group.leader.as_ref().is_some_and(|leader| up.contains(leader))
                && up.iter().all(|name| heard.contains(&name))
        };
        let probe = async {
            // The leader of the cluster itself answers this.
            self.jetstream()?.query_account().await.to("use JetStream")?;
            let mut groups = Vec::new();
            for (stream, _) in self.streams() {
                groups.extend(self.stream_group(&stream).await?);
            }
            for stream in self.sources() {
                for durable in durables {
                    groups.extend(self.consumer_group(stream, durable).await?);
                }
            }
            groups
                .into_iter()
                .all(is_whole)
                .then_some(())
                .ok_or(StackError::Pending("JetStream's replicas to be in sync"))
        };
        within(ELECTION_PROBE, "reach JetStream's leaders", probe).await
    }

    /// The index of the server that has this role.
    pub(super) async fn find_leader(&self, role: Role, durable: &str) -> Result<usize> {
        patiently(|| async {
            let group = match (role, self.destination()) {
                (Role::ConsumerLeader, _) => self.consumer_group(&self.sources()[0], durable).await?,
                (Role::DeadLetterLeader, Some((stream, _))) => self.stream_group(&stream).await?,
                _ => self.stream_group(&self.sources()[0]).await?,
            };
            let leader = group.and_then(|group| group.leader);
            let mut servers = self.own.iter().flat_map(|own| own.up());
            servers
                .find(|&index| Some(server_name(index)) == leader)
                .ok_or(StackError::Pending("JetStream to name a leader"))
        })
        .await
    }

    async fn stream_group(&self, name: &str) -> Result<Option<ClusterInfo>> {
        Ok(self.stream(name).await?.get_info().await.to("describe a stream")?.cluster)
    }

    async fn consumer_group(&self, stream: &str, durable: &str) -> Result<Option<ClusterInfo>> {
        match self.stream(stream).await?.consumer_info(durable).await {
            Err(error) if error.kind() == ConsumerInfoErrorKind::NotFound => Ok(None),
            info => Ok(info.to("describe a consumer")?.cluster),
        }
    }
}
