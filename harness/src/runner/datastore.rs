//! A scenario's database or store, with the tap in front of it.

use std::{io, ops::Deref, sync::Arc};

use crate::{
    downstreams::{Datastore, Director},
    model::{ConnectionFault, DownstreamFault, FaultId, ProcessId},
    rig::tap::{Tap, TapConfig},
    subject::Reach,
};

use super::halt::Halt;

pub(super) struct TappedDatastore<'a> {
    datastore: &'a dyn Datastore,
    pub(super) tap: Tap,
}

impl<'a> Deref for TappedDatastore<'a> {
    type Target = dyn Datastore + 'a;

    fn deref(&self) -> &Self::Target {
        self.datastore
    }
}

impl<'a> TappedDatastore<'a> {
    /// It shares what it can with the broker's tap, which has this configuration.
    pub(super) fn new(datastore: &'a dyn Datastore, director: &Arc<Director>, beside: &TapConfig) -> Self {
        let config = TapConfig {
            upstream: vec![(0, datastore.address())],
            catalogue: beside.catalogue.clone(),
            reach: beside.reach.clone(),
            gate: Some(director.clone()),
            is_downstream: true,
            ..TapConfig::plain("", beside.recorder.clone())
        };
        Self { datastore, tap: Tap::new(datastore.dialect(director.clone()), config) }
    }

    /// The variables that lead this process to a listener of its own.
    pub(super) async fn open_for(&self, process: ProcessId, reach: &Reach) -> io::Result<Vec<(&'static str, String)>> {
        let doors = self.tap.open(process, "").await?;
        Ok(doors.iter().flat_map(|door| self.variables(&reach.host, door.port())).collect())
    }

    pub(super) async fn inject(&self, id: FaultId, fault: DownstreamFault) -> Result<(), Halt> {
        let fault = match fault {
            DownstreamFault::Reset => ConnectionFault::Reset,
            DownstreamFault::Refuse => ConnectionFault::Refuse,
            DownstreamFault::Hold => ConnectionFault::Hold,
            DownstreamFault::Kill => return Ok(self.set_killed(true).await?),
        };
        Ok(self.tap.inject_connection(id, fault, None)?)
    }

    pub(super) async fn heal(&self, id: FaultId, fault: DownstreamFault) -> Result<(), Halt> {
        match fault {
            DownstreamFault::Kill => Ok(self.set_killed(false).await?),
            _ => Ok(self.tap.heal(id)?),
        }
    }
}
