//! Hands each fault to the component that carries it out, and records when it begins and ends.

use super::{Halt, stage::Stage};
use crate::{
    fault::{Fault, LinkFault, NodeAction, NodeFault, Role},
    history::{Event, FaultId},
};

impl Stage<'_> {
    /// The recorded span always covers the time in which the fault is in effect.
    pub(super) async fn inject(&mut self, fault: &Fault, instance: Option<&str>) -> Result<(), Halt> {
        let id = FaultId(self.faults_injected);
        self.faults_injected += 1;
        let process = instance.and_then(|name| self.instances.get(name)).map(|instance| instance.process.id);
        let mut fault = fault.clone();
        if let Fault::Node(NodeFault { role: Some(role), node, .. }) = &mut fault {
            *node = Some(self.find_node(*role).await? as u8 + 1);
        }
        self.recorder.record(Event::FaultBegan { id, fault: fault.clone(), process });
        match &fault {
            Fault::Connection(fault) => self.tap.inject_connection(id, *fault, process)?,
            Fault::Request(fault) => self.tap.inject_request(id, fault.clone(), process),
            Fault::Link(fault) => {
                if *fault == LinkFault::ResetPeer {
                    self.tap.expect_resets(true);
                }
                self.lease.begin_link_fault(id, fault).await?;
            }
            Fault::Broker(fault) => self.lease.begin_broker_fault(*fault).await?,
            Fault::Node(NodeFault { action, node, .. }) => match (action, node.map_or(0, |node| usize::from(node) - 1))
            {
                (NodeAction::CutOff, node) => self.lease.cut_off(id, node).await?,
                (action, node) => {
                    self.lease.stop_node(node, *action == NodeAction::Stop).await?;
                    self.failing_over = Some(id);
                }
            },
        }
        if fault.is_lasting() {
            self.unhealed.push((id, fault));
        } else {
            self.recorder.record(Event::FaultEnded { id });
        }
        Ok(())
    }

    async fn find_node(&mut self, role: Role) -> Result<usize, Halt> {
        if role != Role::Connected {
            return Ok(self.lease.find_node(role, &self.setup.group).await?);
        }
        let latest = self.look(|groups| {
            groups
                .iter()
                .flat_map(|facts| facts.processes.values())
                .filter_map(|run| run.connects.last().copied())
                .max()
        });
        let index = self.lease.nodes().iter().position(|node| latest.is_some_and(|(_, id)| id == node.id));
        index.ok_or_else(|| Halt::GaveUp("the subject has connected to no node".to_owned()))
    }

    /// For the subject a stopped node's fault ends here: the others serve it, and so its deadlines run again.
    pub(super) async fn await_failover(&mut self) -> Result<(), Halt> {
        if let Some(id) = self.failing_over {
            self.lease.await_service(&self.groups()).await?;
            self.recorder.record(Event::FaultEnded { id });
            self.failing_over = None;
        }
        Ok(())
    }

    pub(super) async fn heal(&mut self) -> Result<(), Halt> {
        // First, since bringing a server back takes long.
        self.heal_requests()?;
        while !self.unhealed.is_empty() {
            self.heal_latest().await?;
        }
        Ok(())
    }

    pub(super) fn heal_requests(&mut self) -> Result<(), Halt> {
        for (id, _) in self.unhealed.extract_if(.., |(_, fault)| matches!(fault, Fault::Request(_))) {
            self.tap.heal(id)?;
            self.recorder.record(Event::FaultEnded { id });
        }
        Ok(())
    }

    pub(super) async fn heal_latest(&mut self) -> Result<(), Halt> {
        let Some((id, fault)) = self.unhealed.pop() else { return Ok(()) };
        match fault {
            Fault::Connection(_) | Fault::Request(_) => self.tap.heal(id)?,
            Fault::Link(_) | Fault::Node(NodeFault { action: NodeAction::CutOff, .. }) => {
                self.lease.end_link_fault(id).await?;
                let resets = Fault::Link(LinkFault::ResetPeer);
                self.tap.expect_resets(self.unhealed.iter().any(|(_, other)| *other == resets));
            }
            Fault::Broker(fault) => self.lease.end_broker_fault(fault).await?,
            Fault::Node(_) => {
                self.await_failover().await?;
                return Ok(self.lease.revive(&self.groups()).await?);
            }
        }
        self.recorder.record(Event::FaultEnded { id });
        Ok(())
    }
}
