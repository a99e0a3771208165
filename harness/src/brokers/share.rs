//! What Ackid does on a broker by itself, past the tap and every fault.

use std::time::Instant;

use async_trait::async_trait;
use nix::sys::signal::Signal;

use super::request::{Outgoing, PublishOptions};
use crate::{
    messages::Catalogue,
    model::{Content, GroupState, MessageId, Policy, Position, Role},
    rig::{Result, StackError},
};

/// What a subject's user can lose.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    Password,
    Source,
    DeadLetter,
}

/// One scenario's part of a broker: its sources, its dead-letter destination, its output and its user.
#[async_trait]
pub(crate) trait Share: Send + Sync {
    async fn create(&self, partitions: i32) -> Result<()>;

    async fn delete(&self);

    async fn ping(&self) -> Result<()>;

    async fn publish(&self, messages: &[Outgoing], options: PublishOptions) -> Result<Vec<Position>>;

    /// One state for all the sources, or one for each.
    async fn observe(&self, group: &str) -> Result<Vec<GroupState>>;

    async fn stored(&self) -> Result<Vec<(Position, i64)>>;

    async fn dead_letters(&self, catalogue: &Catalogue) -> Result<Vec<Content>>;

    async fn outputs(&self, catalogue: &Catalogue) -> Result<Vec<MessageId>>;

    async fn truncate(&self) -> Result<()>;

    /// The groups' progress goes with them.
    async fn delete_sources(&self) -> Result<()>;

    async fn create_sources(&self, partitions: i32) -> Result<()>;

    /// Makes the broker forget how far the group has come.
    async fn rewind(&self, group: &str) -> Result<()>;

    async fn set_withdrawn(&self, access: Access, withdrawn: bool) -> Result<()>;

    /// The index of the node that has this role.
    async fn find(&self, role: Role, group: &str) -> Result<usize>;

    /// Succeeds once the nodes that are up serve the source and these groups, and have been in sync `since`.
    async fn serving(&self, groups: &[String], since: Instant) -> Result<()>;

    /// What ends the whole broker without losing what it has confirmed.
    fn kill_signal(&self) -> Signal;

    async fn grow(&self, _partitions: i32) -> Result<()> {
        Err(StackError::Unsupported("this broker's sources have no partitions".into()))
    }

    async fn set_compacting(&self, _compacting: bool) -> Result<()> {
        Err(StackError::Unsupported("this broker's sources cannot be compacted".into()))
    }

    /// Whether no key stands twice in a partition of the sources.
    async fn is_compact(&self) -> Result<bool> {
        Ok(false)
    }

    /// For a broker whose groups do not come into being by being joined.
    async fn create_group(&self, _name: &str, _policy: &Policy) -> Result<()> {
        Ok(())
    }

    /// From now on its own requests avoid the node of this index, or none.
    fn avoid(&self, _node: Option<usize>) {}
}
