//! The PostgreSQL servers of a run: one that scenarios share, and one for each scenario that kills its own.

use std::{
    path::Path,
    sync::{Arc, Mutex, Weak},
};

use futures::future::join_all;
use tokio::sync::OnceCell;

use super::{
    database::Database,
    instance::Instance,
    postmaster::{Postmaster, not_ours},
};
use crate::{
    input::Source,
    rig::{
        Result, Shared, Site,
        host::{Host, log_file},
    },
    sync::lock,
};

const NAME: &str = "postgres";
/// Forty scenarios, each with a few instances and their pools.
const SHARED_CONNECTIONS: u32 = 2000;
const OWN_CONNECTIONS: u32 = 300;

pub(crate) struct Servers {
    site: Site,
    /// A failure is kept, so that each scenario does not wait for it anew.
    host: OnceCell<Result<Host>>,
    shared: Shared<Instance>,
    all: Mutex<Vec<Weak<Instance>>>,
}

impl Servers {
    /// Looks for nothing and starts nothing until a database is asked for.
    pub(crate) fn new(site: Site) -> Self {
        Self { site, host: OnceCell::new(), shared: Shared::default(), all: Mutex::default() }
    }

    /// A fresh database. A server of its own writes its log in `logs`.
    pub(crate) async fn database(&self, schema: Option<&Source>, own_server: bool, logs: &Path) -> Result<Database> {
        let instance = if own_server {
            let host = self.host().await?.ok_or_else(not_ours)?;
            self.enrol(Postmaster::start(host, OWN_CONNECTIONS, log_file(logs, NAME, 0, 1)).await?)
        } else {
            let alive = |instance: Arc<Instance>| async move { instance.postmaster.alive().await };
            self.shared.get(|earlier| self.start_shared(earlier), alive).await?
        };
        match instance.create(schema).await {
            Ok(name) => Ok(Database::new(instance, name, own_server)),
            Err(error) => {
                if own_server {
                    instance.stop().await;
                }
                Err(error)
            }
        }
    }

    async fn host(&self) -> Result<Option<&Host>> {
        let Some(host) = &self.site.host else { return Ok(None) };
        self.host.get_or_init(|| host.for_postgres(&self.site.notify)).await.as_ref().map(Some).map_err(Clone::clone)
    }

    async fn start_shared(&self, earlier: usize) -> Result<Arc<Instance>> {
        let postmaster = match self.host().await? {
            Some(host) => {
                (self.site.notify)(&format!("starting PostgreSQL ({})", host.description()));
                Postmaster::start(host, SHARED_CONNECTIONS, log_file(&self.site.logs, NAME, earlier, earlier + 1))
                    .await?
            }
            None => Postmaster::of_compose().await?,
        };
        Ok(self.enrol(postmaster))
    }

    fn enrol(&self, postmaster: Postmaster) -> Arc<Instance> {
        let instance = Arc::new(Instance::new(postmaster));
        lock(&self.all).push(Arc::downgrade(&instance));
        instance
    }

    /// Also removes the databases that were never closed.
    pub(crate) async fn stop(&self) {
        let all: Vec<_> = lock(&self.all).drain(..).filter_map(|instance| instance.upgrade()).collect();
        join_all(all.iter().map(|instance| instance.stop())).await;
    }
}
