//! Where a benchmark's calls are counted, since they are too many for a history.

use std::sync::Arc;

use async_trait::async_trait;

use crate::{
    model::{MessageId, ProcessId},
    scenario::Reply,
};

#[async_trait]
pub(crate) trait Tally: Send + Sync {
    /// Acts out one request with these messages, and gives its answer.
    async fn call(&self, ids: &[Option<MessageId>]) -> Reply;

    /// Takes a bulk report, and says whether it could be read.
    fn report(&self, process: ProcessId, body: &[u8]) -> bool;
}

/// What a subject is run for.
pub(crate) enum Purpose {
    Scenario,
    /// To see how it works. The names that it uses are recorded too.
    Survey,
    /// No single message is recorded.
    Benchmark(Arc<dyn Tally>),
}
