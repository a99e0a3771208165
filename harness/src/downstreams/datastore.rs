//! What a database or a store gives a scenario. Each kind has a folder that implements this.

use std::{net::SocketAddr, sync::Arc};

use async_trait::async_trait;

use super::director::Director;
use crate::{
    messages::Catalogue,
    model::{MessageId, ProcessId},
    rig::{Result, StackError, tap::Dialect},
};

#[async_trait]
pub(crate) trait Datastore: Send + Sync {
    /// Where its tap finds it.
    fn address(&self) -> SocketAddr;

    fn dialect(&self, director: Arc<Director>) -> Dialect;

    /// What tells an instance to connect to this host and port.
    fn variables(&self, host: &str, port: u16) -> Vec<(&'static str, String)>;

    /// The message of each row or entry.
    async fn read_back(&self, catalogue: &Catalogue) -> Result<Vec<MessageId>>;

    /// The scenario's messages are numbered from here.
    fn first_id(&self) -> MessageId {
        MessageId(1)
    }

    /// What must not stand in a log.
    fn password(&self) -> Option<&str> {
        None
    }

    /// An error if it is gone without a fault having asked for it.
    async fn health(&self) -> Result<()> {
        Ok(())
    }

    async fn set_killed(&self, _killed: bool) -> Result<()> {
        Err(StackError::Unsupported("it kills the database, which Ackid does only to one that it started".to_owned()))
    }

    /// Frees what these frozen processes keep others waiting for.
    async fn unblock(&self, _frozen: &[ProcessId]) {}

    async fn close(&self) {}
}
