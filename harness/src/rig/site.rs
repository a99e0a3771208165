//! Where a run's servers go.

use std::{path::PathBuf, sync::Arc};

use super::{host::Host, notify::Notify};

#[derive(Clone)]
pub(crate) struct Site {
    /// `None` for the Compose stack, whose servers already run.
    pub(crate) host: Option<Arc<Host>>,
    /// The folder for the logs of shared servers.
    pub(crate) logs: PathBuf,
    pub(crate) notify: Notify,
}
