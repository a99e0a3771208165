//! Hands each fault to the component that carries it out, and records when it begins and ends.

use super::{Halt, stage::Stage};
use crate::{
    fault::Fault,
    history::{Event, FaultId},
};

impl Stage<'_> {
    /// The recorded span always covers the time in which the fault is in effect.
    pub(super) async fn inject(&mut self, fault: &Fault, instance: Option<&str>) -> Result<(), Halt> {
        let id = FaultId(self.faults_injected);
        self.faults_injected += 1;
        let process = instance.and_then(|name| self.instances.get(name)).map(|instance| instance.process.id);
        self.recorder.record(Event::FaultBegan { id, fault: fault.clone(), process });
        match fault {
            Fault::Connection(fault) => self.tap.inject_connection(id, *fault, process)?,
            Fault::Request(fault) => self.tap.inject_request(id, fault.clone(), process),
            Fault::Link(fault) => self.lease.begin_link_fault(id, fault).await?,
            Fault::Broker(fault) => self.lease.begin_broker_fault(*fault).await?,
        }
        if fault.is_lasting() {
            self.unhealed.push((id, fault.clone()));
        } else {
            self.recorder.record(Event::FaultEnded { id });
        }
        Ok(())
    }

    pub(super) async fn heal(&mut self) -> Result<(), Halt> {
        while !self.unhealed.is_empty() {
            self.heal_latest().await?;
        }
        Ok(())
    }

    pub(super) async fn heal_latest(&mut self) -> Result<(), Halt> {
        let Some((id, fault)) = self.unhealed.pop() else { return Ok(()) };
        match fault {
            Fault::Connection(_) | Fault::Request(_) => self.tap.heal(id)?,
            Fault::Link(_) => self.lease.end_link_fault(id).await?,
            Fault::Broker(fault) => self.lease.end_broker_fault(fault).await?,
        }
        self.recorder.record(Event::FaultEnded { id });
        Ok(())
    }
}
