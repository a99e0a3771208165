//! Where a benchmark's calls are counted, since they are too many for a history.

use async_trait::async_trait;

use crate::{
    model::{MessageId, ProcessId},
    scenario::Reply,
};

#[async_trait]
pub(crate) trait Tally: Send + Sync {
    /// Acts out one call, and gives its answer.
    async fn call(&self, id: Option<MessageId>) -> Reply;

    /// Takes a bulk report, and says whether it could be read.
    fn report(&self, process: ProcessId, body: &[u8]) -> bool;
}
