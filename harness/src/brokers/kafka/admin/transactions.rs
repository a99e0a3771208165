//! Asks the transaction coordinators whether they are ready, and whether they have finished a commit.

use kafka_protocol::messages::{InitProducerIdRequest, ListTransactionsRequest, TransactionalId};

use super::client::{BROKER_TIMEOUT_MS, Client, Coordinator, WARM_UP_NAME, accepted, text};
use crate::rig::{Result, StackError, host::join_address};

impl Client {
    /// The first transaction creates and loads the transaction log, and has the broker fetch producer ids.
    pub(crate) async fn serves_transactions(&self) -> Result<()> {
        let coordinator = self.coordinator(Coordinator::Transaction, WARM_UP_NAME).await?;
        let request = InitProducerIdRequest::default()
            .with_transactional_id(Some(TransactionalId(text(WARM_UP_NAME))))
            .with_transaction_timeout_ms(BROKER_TIMEOUT_MS);
        accepted("begin a transaction", [self.call_node(&coordinator, 1, &request).await?.error_code])
    }

    /// A coordinator confirms a commit first, and then writes its markers. Asking for that takes Kafka 3.0.
    pub(super) async fn commits_are_marked(&self, producers: &[i64]) -> Result<()> {
        let request = ListTransactionsRequest::default()
            .with_state_filters(vec![text("PrepareCommit")])
            .with_producer_id_filters(producers.iter().map(|&id| id.into()).collect());
        let addresses = self.nodes().await?.into_iter().map(|(_, host, port)| join_address(&host, port));
        for address in addresses.filter(|address| !self.is_down(address)) {
            let listed = self.call_node(&address, 0, &request).await?;
            accepted("list transactions", [listed.error_code])?;
            if !listed.transaction_states.is_empty() {
                return Err(StackError::Pending("a transaction's markers"));
            }
        }
        Ok(())
    }
}
