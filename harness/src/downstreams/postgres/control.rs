//! Ackid's own connection to a scenario's database, on which it answers the triggers and asks what was committed.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::sync::watch;
use tokio_postgres::{Client, SimpleQueryMessage, error::SqlState};

use crate::{model::ProcessId, rig::root_cause, sync::lock};

/// How often a transaction is asked about whose backend is on its way out.
const POLL: Duration = Duration::from_millis(5);

/// As `ackid.ask` numbers them.
#[derive(Clone, Copy)]
pub(super) enum Verdict {
    GoOn,
    Retryable,
    Permanent,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    Open,
    Committed,
    Aborted,
}

pub(super) struct Control {
    /// It is replaced when the server has been started again.
    client: watch::Sender<Arc<Client>>,
    backends: Mutex<HashMap<i32, ProcessId>>,
    failure: Mutex<Option<String>>,
}

impl Control {
    pub(super) fn new(client: Client) -> Self {
        Self { client: watch::Sender::new(client.into()), backends: Mutex::default(), failure: Mutex::default() }
    }

    pub(super) fn client(&self) -> Arc<Client> {
        self.client.borrow().clone()
    }

    pub(super) fn reconnect(&self, client: Client) {
        *lock(&self.failure) = None;
        self.client.send_replace(client.into());
    }

    /// Why it can answer no more triggers until it has reconnected.
    pub(super) fn failure(&self) -> Option<String> {
        lock(&self.failure).clone().or_else(|| self.client().is_closed().then(|| "connection closed".to_owned()))
    }

    pub(super) fn enter(&self, backend: i32, process: ProcessId) {
        lock(&self.backends).insert(backend, process);
    }

    /// Lets go of the backend's `earlier` answer too, and returns the new one.
    pub(super) async fn answer(&self, backend: i32, ticket: i32, verdict: Verdict, earlier: Option<i32>) -> i32 {
        let key = ticket.saturating_add(verdict as i32);
        self.ask(&format!("SELECT pg_advisory_lock({backend}, {key}){}", and_unlock(backend, earlier))).await;
        key
    }

    pub(super) async fn outcome(&self, transaction: u64) -> Outcome {
        match self.ask(&format!("SELECT pg_xact_status('{transaction}')")).await.as_deref() {
            Some("in progress") => Outcome::Open,
            Some("committed") => Outcome::Committed,
            _ => Outcome::Aborted,
        }
    }

    pub(super) async fn final_outcome(&self, transaction: u64) -> Outcome {
        loop {
            match self.outcome(transaction).await {
                Outcome::Open => tokio::time::sleep(POLL).await,
                outcome => return outcome,
            }
        }
    }

    /// A backend that waits in a trigger does not notice by itself that its connection has ended.
    pub(super) async fn leave(&self, backend: i32, answer: Option<i32>) {
        lock(&self.backends).remove(&backend);
        self.ask(&format!(
            "SELECT (SELECT pg_terminate_backend(pid) FROM pg_stat_get_activity({backend}) \
             WHERE datid = (SELECT oid FROM pg_database WHERE datname = current_database())){}",
            and_unlock(backend, answer)
        ))
        .await;
    }

    /// Does for these processes what `idle_in_transaction_session_timeout` would, once someone waits for their locks.
    pub(super) async fn end_blockers(&self, frozen: &[ProcessId]) {
        let all = lock(&self.backends).clone();
        let (frozen, others): (Vec<i32>, Vec<i32>) = all.keys().partition(|backend| frozen.contains(&all[backend]));
        let query = "SELECT pg_terminate_backend(blocker) FROM unnest($1::int[]) waiter, \
                     unnest(pg_blocking_pids(waiter)) blocker WHERE blocker = ANY($2)";
        // It is asked again at the next look.
        let _ = self.client().execute(query, &[&others, &frozen]).await;
    }

    /// The first value. It waits for a server that is down.
    async fn ask(&self, query: &str) -> Option<String> {
        let mut clients = self.client.subscribe();
        loop {
            let client = clients.borrow_and_update().clone();
            match client.simple_query(query).await {
                Ok(messages) => {
                    return messages.iter().find_map(|message| match message {
                        SimpleQueryMessage::Row(row) => row.get(0).map(str::to_owned),
                        _ => None,
                    });
                }
                // A transaction that a crash left no trace of.
                Err(error) if error.code() == Some(&SqlState::INVALID_PARAMETER_VALUE) => return None,
                Err(error) => {
                    *lock(&self.failure) = Some(root_cause(&error));
                    clients.changed().await.ok()?
                }
            }
        }
    }
}

fn and_unlock(backend: i32, key: Option<i32>) -> String {
    key.map(|key| format!(", pg_advisory_unlock({backend}, {key})")).unwrap_or_default()
}
