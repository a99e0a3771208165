//! A booking's hold on a broker that this run started.

use std::sync::{Arc, Mutex};

use tokio::sync::{OwnedRwLockReadGuard, OwnedRwLockWriteGuard};

use crate::{rig::host::Fleet, sync::lock};

pub(crate) struct Tenure {
    pub(crate) fleet: Arc<Fleet>,
    /// Where the subject's traffic goes on each node.
    pub(crate) ports: Vec<u16>,
    /// The fleet serves this booking alone, and goes with it.
    pub(super) is_own: bool,
    pub(super) turn: Mutex<Option<Turn>>,
}

/// On a broker that bookings share.
pub(crate) enum Turn {
    Alone { _guard: OwnedRwLockWriteGuard<()> },
    Beside { _guard: OwnedRwLockReadGuard<()> },
}

impl Tenure {
    pub(crate) fn new(fleet: Arc<Fleet>, ports: Vec<u16>, turn: Option<Turn>) -> Self {
        Self { fleet, ports, is_own: turn.is_none(), turn: turn.into() }
    }

    pub(crate) fn is_exclusive(&self) -> bool {
        self.is_own || matches!(*lock(&self.turn), Some(Turn::Alone { .. }))
    }
}
