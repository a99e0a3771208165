//! One scenario's database, with the triggers on the subject's table.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use async_trait::async_trait;
use tokio::sync::mpsc;
use tokio_postgres::Client;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Database, control::Control, session::Session, sign::message_in, wire::Postgres};
use crate::{
    downstreams::{datastore::Datastore, director::Director},
    messages::Catalogue,
    model::{MessageId, ProcessId},
    rig::{Context, REQUEST, Result, StackError, root_cause, tap::Dialect, within},
    subject,
};

pub(crate) struct Table {
    database: Database,
    control: Arc<Control>,
    is_killed: AtomicBool,
    /// Ends the sessions that still wait for the server.
    closed: CancellationToken,
    _closing: DropGuard,
}

impl Table {
    pub(crate) async fn open(database: Database, table: &subject::Postgres) -> Result<Self> {
        let client = match within(REQUEST, "prepare the database", prepare(&database, table)).await {
            Ok(client) => client,
            Err(error) => {
                database.close().await;
                return Err(error);
            }
        };
        let (control, closed) = (Arc::new(Control::new(client)), CancellationToken::new());
        Ok(Self { database, control, is_killed: false.into(), _closing: closed.clone().drop_guard(), closed })
    }
}

async fn prepare(database: &Database, table: &subject::Postgres) -> Result<Client> {
    let client = database.connect().await?;
    client.batch_execute(include_str!("triggers.sql")).await.to("add Ackid's triggers")?;
    let target = client.execute("INSERT INTO ackid.target VALUES ($1, $2)", &[&table.table, &table.column]).await;
    target.to("name the table")?;
    client.batch_execute("SELECT ackid.attach()").await.map_err(misnamed)?;
    if table.schema.is_some() {
        ids(&client).await?;
    }
    Ok(client)
}

async fn ids(client: &Client) -> Result<Vec<String>> {
    let rows = client.query("SELECT ackid.ids()", &[]).await.map_err(misnamed)?;
    Ok(rows.iter().filter_map(|row| row.get(0)).collect())
}

/// Class 42 is for what does not exist, or is of another kind.
fn misnamed(error: tokio_postgres::Error) -> StackError {
    match error.as_db_error().filter(|own| own.code().code().starts_with("42") || own.code().code() == "3F000") {
        Some(own) => StackError::BadSchema(format!(
            "PostgreSQL says: {}\nCheck `table` and `column` under [postgres]. They are taken as written, and PostgreSQL lowers the letters of a name that the schema does not quote.",
            own.message()
        )),
        None => StackError::failed("read the table", root_cause(&error)),
    }
}

#[async_trait]
impl Datastore for Table {
    fn address(&self) -> SocketAddr {
        self.database.address
    }

    fn dialect(&self, director: Arc<Director>) -> Dialect {
        let (control, closed) = (self.control.clone(), self.closed.clone());
        Dialect::new(move |link| {
            let (signs, inbox) = mpsc::unbounded_channel();
            let session = Session::new(Arc::clone(&link), control.clone(), director.clone());
            tokio::spawn(closed.clone().run_until_cancelled_owned(session.run(inbox)));
            Postgres::new(link, signs)
        })
    }

    fn variables(&self, host: &str, port: u16) -> Vec<(&'static str, String)> {
        let Database { name, user, password, .. } = &self.database;
        vec![
            ("ACKID_POSTGRES_URL", format!("postgres://{user}:{password}@{host}:{port}/{name}?sslmode=disable")),
            ("ACKID_POSTGRES_HOST", host.to_owned()),
            ("ACKID_POSTGRES_PORT", port.to_string()),
            ("ACKID_POSTGRES_DATABASE", name.clone()),
            ("ACKID_POSTGRES_USER", user.clone()),
            ("ACKID_POSTGRES_PASSWORD", password.clone()),
        ]
    }

    async fn read_back(&self, catalogue: &Catalogue) -> Result<Vec<MessageId>> {
        let values = within(REQUEST, "read the table", ids(&self.control.client())).await?;
        Ok(values.iter().filter_map(|value| message_in(value, catalogue)).collect())
    }

    fn password(&self) -> Option<&str> {
        Some(&self.database.password)
    }

    async fn health(&self) -> Result<()> {
        let Some(cause) = self.control.failure().filter(|_| !self.is_killed.load(Ordering::Relaxed)) else {
            return Ok(());
        };
        self.database.health().await?;
        Err(StackError::failed("answer the triggers in PostgreSQL", cause))
    }

    async fn set_killed(&self, killed: bool) -> Result<()> {
        if killed {
            self.is_killed.store(true, Ordering::Relaxed);
            return self.database.kill().await;
        }
        self.database.revive().await?;
        self.control.reconnect(self.database.connect().await?);
        self.is_killed.store(false, Ordering::Relaxed);
        Ok(())
    }

    async fn unblock(&self, frozen: &[ProcessId]) {
        self.control.end_blockers(frozen).await;
    }

    async fn close(&self) {
        self.closed.cancel();
        self.database.close().await;
    }
}
