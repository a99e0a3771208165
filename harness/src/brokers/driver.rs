//! What a kind of broker gives Ackid. Each has one folder that implements this, and a line in the registry.

use std::{path::Path, sync::Arc, time::Duration};

use async_trait::async_trait;

use super::{
    request::{BookingRequest, Names},
    share::Share,
    tenure::Tenure,
};
use crate::{
    model::{LoginMethod, Nodes},
    rig::{Notify, Result, host::Host, tap::Dialect},
};

/// How long a server that is said to be running has to answer.
pub(crate) const GREETING: Duration = Duration::from_secs(15);
pub(crate) const NEEDS_USERS: &str = "it needs a user of its own, which Ackid cannot create on this broker";

#[async_trait]
pub(crate) trait Driver: Sync {
    fn dialect(&self) -> Dialect;

    /// What stands before `HOST:PORT` in an address that its clients take.
    fn scheme(&self) -> &'static str;

    /// The name under which its clients know this method, if they are told one.
    fn mechanism(&self, _method: LoginMethod) -> Option<&'static str> {
        None
    }

    /// Returns at once. Bookings wait for whatever starts in the background.
    fn start(&self, host: Arc<Host>, nodes: Nodes, logs: &Path, notify: &Notify) -> Box<dyn Supply>;

    /// The server of `docker-compose.yml`.
    async fn compose(&self) -> Result<Box<dyn Supply>>;

    /// The user's server, and a description of it. Toxiproxy will run on this host.
    async fn attach(&self, host: &Host, address: &str) -> Result<(Box<dyn Supply>, String)>;
}

/// Where a run's bookings of one kind of broker come from.
#[async_trait]
pub(crate) trait Supply: Send + Sync {
    async fn place(&self, request: &BookingRequest, names: &Names) -> Result<Placement>;

    async fn stop(&self) {}
}

/// A broker, before any proxy stands in front of it.
pub(crate) struct Placement {
    pub(crate) share: Box<dyn Share>,
    /// `None` on a broker that this run did not start.
    pub(crate) tenure: Option<Tenure>,
    /// Where Toxiproxy finds each node.
    pub(crate) upstreams: Vec<(i32, String)>,
}
