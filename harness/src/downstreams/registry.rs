//! The one place that names every kind of datastore.

use std::path::Path;

use super::{datastore::Datastore, postgres, store};
use crate::{
    rig::{Result, Site},
    subject::Subject,
};

/// Where a run's scenarios get their databases and stores.
pub(crate) struct Datastores {
    servers: postgres::Servers,
    ids: store::Ids,
}

pub(crate) struct DatastoreRequest<'a> {
    /// The scenario will kill the server, so it shares it with no other.
    pub(crate) own_server: bool,
    /// How many messages it may publish.
    pub(crate) messages: u32,
    pub(crate) logs: &'a Path,
}

impl Datastores {
    pub(crate) fn new(site: Site) -> Self {
        Self { servers: postgres::Servers::new(site), ids: store::Ids::default() }
    }

    /// `None` for a subject that has none.
    pub(crate) async fn open(
        &self,
        subject: &Subject,
        request: DatastoreRequest<'_>,
    ) -> Result<Option<Box<dyn Datastore>>> {
        let downstreams = &subject.deployment.downstreams;
        Ok(if let Some(table) = &downstreams.postgres {
            let database = self.servers.database(table.schema.as_ref(), request.own_server, request.logs).await?;
            Some(Box::new(postgres::Table::open(database, table).await?))
        } else if let Some(own) = &downstreams.store {
            Some(Box::new(store::Listed::open(subject, own, &self.ids, request.messages).await?))
        } else {
            None
        })
    }

    pub(crate) async fn stop(&self) {
        self.servers.stop().await;
    }
}
