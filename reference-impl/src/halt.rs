//! Lets any part of a consumer end it in good order, with an error.

use std::sync::Mutex;

use tokio_util::sync::CancellationToken;
use tracing::error;

use crate::Error;
use crate::sync::lock;

pub(crate) struct Halt {
    /// Cancelled by a shutdown too. No new work starts, and work under way is finished.
    pub(crate) stop: CancellationToken,
    cause: Mutex<Option<Error>>,
}

impl Halt {
    pub(crate) fn new(stop: CancellationToken) -> Self {
        Self { stop, cause: Mutex::default() }
    }

    /// The first error stands.
    pub(crate) fn fail(&self, error: Error) {
        error!(%error, "stopping");
        lock(&self.cause).get_or_insert(error);
        self.stop.cancel();
    }

    pub(crate) fn result(&self) -> Result<(), Error> {
        lock(&self.cause).take().map_or(Ok(()), Err)
    }
}
