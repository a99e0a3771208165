//! What a connection can be told to do.

use crate::model::FaultId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    Reset,
    Close,
    HalfOpen,
    Hold(FaultId),
    Release(Holder),
    /// The process is dead: once its bytes end, let go of the broker even if half-open.
    Drain,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Holder {
    Fault(FaultId),
    /// The connection's `Wait` of this number.
    Wait(u64),
}
