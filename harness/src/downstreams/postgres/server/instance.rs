//! The databases of one server: a template for each schema, and copies of those.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
};

use futures::future::join_all;
use tokio::{sync::OnceCell, time::timeout};
use tokio_postgres::Client;

use super::{
    postmaster::{LOBBY, Postmaster},
    schema,
};
use crate::{
    input::Source,
    rig::{Context, REQUEST, Result, StackError, random_word, within},
    sync::lock,
};

/// PostgreSQL's own empty database, which nobody can connect to and so keep from being copied.
const EMPTY: &str = "template0";

/// Its name, or why PostgreSQL rejects the schema.
type Template = std::result::Result<String, String>;
/// Of a schema.
type FileAndText = (String, String);

pub(super) struct Instance {
    pub(super) postmaster: Postmaster,
    templates: Mutex<HashMap<FileAndText, Arc<OnceCell<Template>>>>,
    databases: Mutex<HashSet<String>>,
    /// A login costs a third as much as a copy.
    idle: Mutex<Vec<Client>>,
}

impl Instance {
    pub(super) fn new(postmaster: Postmaster) -> Self {
        Self { postmaster, templates: Mutex::default(), databases: Mutex::default(), idle: Mutex::default() }
    }

    /// Returns the name of a new database that has this schema.
    pub(super) async fn create(&self, schema: Option<&Source>) -> Result<String> {
        let Some(schema) = schema else { return self.copy(EMPTY).await };
        let cell = lock(&self.templates).entry((schema.file.clone(), schema.text.clone())).or_default().clone();
        match cell.get_or_try_init(|| self.template(schema)).await? {
            Ok(template) => self.copy(template).await,
            Err(rejection) => Err(StackError::BadSchema(rejection.clone())),
        }
    }

    async fn template(&self, schema: &Source) -> Result<Template> {
        let name = self.copy(EMPTY).await?;
        let client = self.postmaster.connect(&name).await?;
        match within(REQUEST, "run the schema", schema::run(&client, schema)).await {
            Ok(()) => Ok(Ok(name)),
            Err(StackError::BadSchema(rejection)) => Ok(Err(rejection)),
            Err(other) => Err(other),
        }
    }

    async fn copy(&self, template: &str) -> Result<String> {
        const ACTION: &str = "create a database";
        let (name, client) = (format!("ackid_{}", random_word(10)), self.lobby().await?);
        lock(&self.databases).insert(name.clone());
        let create = async {
            // From version 15 the default is to copy through the log, which costs twice as much.
            let has_strategies = "SELECT current_setting('server_version_num')::int >= 150000";
            let has_strategies = client.query_one(has_strategies, &[]).await.and_then(|row| row.try_get(0));
            let strategy = if has_strategies.to(ACTION)? { "STRATEGY FILE_COPY" } else { "" };
            client.batch_execute(&format!("CREATE DATABASE {name} TEMPLATE {template} {strategy}")).await.to(ACTION)
        };
        within(REQUEST, ACTION, create).await?;
        lock(&self.idle).push(client);
        Ok(name)
    }

    /// One that cannot be dropped now is tried again at the end.
    pub(super) async fn discard(&self, name: &str) {
        let Ok(client) = self.lobby().await else { return };
        let command = format!("DROP DATABASE IF EXISTS {name} WITH (FORCE)");
        if let Ok(Ok(())) = timeout(REQUEST, client.batch_execute(&command)).await {
            lock(&self.databases).remove(name);
            lock(&self.idle).push(client);
        }
    }

    /// A connection for one command at a time, since PostgreSQL sleeps in them while other backends leave.
    async fn lobby(&self) -> Result<Client> {
        let idle = lock(&self.idle).pop().filter(|client| !client.is_closed());
        match idle {
            Some(client) => Ok(client),
            None => self.postmaster.connect(LOBBY).await,
        }
    }

    pub(super) async fn stop(&self) {
        if self.postmaster.outlives_the_run() {
            let left = lock(&self.databases).clone();
            join_all(left.iter().map(|name| self.discard(name))).await;
        }
        self.postmaster.remove().await;
    }
}
