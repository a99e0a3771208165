//! How a frame is kept back until something outside the tap lets it go.

use std::sync::Arc;

use futures::future::BoxFuture;

use crate::model::{MessageId, ProcessId};

/// A frame goes on once this is ready.
pub(crate) type Wait = BoxFuture<'static, ()>;

/// Decides how long a write of these messages is kept back.
pub(crate) trait Gate: Send + Sync {
    fn admit(self: Arc<Self>, process: ProcessId, messages: &[MessageId]) -> Option<Wait>;
}
