//! A fault or a signal, and the state that it found a message in.

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Situation {
    /// Its kind, without parameters.
    pub(crate) fault: String,
    pub(crate) state: MessageState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum MessageState {
    /// Delivered, and not yet called.
    Buffered,
    InCall,
    AwaitingRetry,
    /// It has failed for good, and is not resolved.
    Failed,
    /// Resolved, and not yet settled.
    Resolved,
    Settled,
}
