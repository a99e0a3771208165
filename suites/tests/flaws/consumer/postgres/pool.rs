//! Connections to PostgreSQL, and transactions on them.

use std::{ops::Deref, sync::Mutex};

use tokio_postgres::{Client, Error, NoTls, Row, types::ToSql};

use crate::consumer::{Flaw, has, settings};

static IDLE: Mutex<Vec<Client>> = Mutex::new(Vec::new());

/// One that is dropped, as when its call is abandoned, is closed. That rolls its transaction back.
pub(super) struct Connection(Client);

impl Connection {
    pub(super) async fn take() -> Result<Self, Error> {
        let is_usable = |client: &Client| !client.is_closed() || has(Flaw::PoolKeepsDeadConnections);
        if let Some(client) = std::iter::from_fn(|| IDLE.lock().expect("no panic").pop()).find(is_usable) {
            return Ok(Self(client));
        }
        let (client, driver) = tokio_postgres::connect(&settings::required::<String>("POSTGRES_URL"), NoTls).await?;
        tokio::spawn(driver);
        Ok(Self(client))
    }

    pub(super) async fn begin() -> Result<Self, Error> {
        let connection = Self::take().await?;
        match connection.batch_execute("BEGIN").await {
            Ok(()) => Ok(connection),
            Err(error) => connection.give_back(Err(error)),
        }
    }

    pub(super) async fn commit(self) -> Result<(), Error> {
        let outcome = self.batch_execute("COMMIT").await;
        self.give_back(outcome)
    }

    pub(super) async fn roll_back<T>(self, cause: Error) -> Result<T, Error> {
        if !has(Flaw::NoRollback) {
            // It fails only on a connection that is gone, and the transaction with it.
            let _ = self.batch_execute("ROLLBACK").await;
        }
        self.give_back(Err(cause))
    }

    fn give_back<T>(self, outcome: T) -> T {
        IDLE.lock().expect("no panic").push(self.0);
        outcome
    }
}

impl Deref for Connection {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.0
    }
}

/// Runs a statement as a transaction of its own.
pub(super) async fn query(statement: &str, values: &[&(dyn ToSql + Sync)]) -> Result<Vec<Row>, Error> {
    let connection = Connection::take().await?;
    let outcome = connection.query(statement, values).await;
    connection.give_back(outcome)
}
