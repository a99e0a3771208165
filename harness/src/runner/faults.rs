//! Hands each fault to the component that carries it out, and records when it begins and ends.

use super::{cast::Cast, datastore::TappedDatastore, halt::Halt, venue::Venue};
use crate::model::{
    BrokerFault, Event, Fault, FaultId, LinkFault, LoginMethod, NodeAction, NodeFault, OperatorFault, ProcessId,
};

const DELETION: Fault = Fault::Operator(OperatorFault::DeleteSource);

#[derive(Default)]
pub(crate) struct Faults {
    pub(super) injected: u32,
    pub(super) unhealed: Vec<(FaultId, Fault)>,
    /// The fault that stopped a node, until the others have taken over.
    failing_over: Option<FaultId>,
}

impl Faults {
    pub(super) fn is_broker_away(&self) -> bool {
        self.failing_over.is_some() || self.has(&Fault::Broker(BrokerFault::KillBroker))
    }

    pub(super) fn is_source_deleted(&self) -> bool {
        self.has(&DELETION)
    }

    /// Leaves the healing of a deleted source to the caller.
    pub(super) fn take_deletion(&mut self) -> Option<FaultId> {
        self.unhealed.extract_if(.., |(_, fault)| *fault == DELETION).last().map(|(id, _)| id)
    }

    fn has(&self, wanted: &Fault) -> bool {
        self.unhealed.iter().any(|(_, fault)| fault == wanted)
    }

    /// The recorded span always covers the time in which the fault is in effect.
    pub(super) async fn inject(
        &mut self,
        venue: &Venue<'_>,
        fault: Fault,
        process: Option<ProcessId>,
        cast: &Cast,
    ) -> Result<(), Halt> {
        let id = FaultId(self.injected);
        self.injected += 1;
        venue.recorder.record(Event::FaultBegan { id, fault: fault.clone(), process });
        match &fault {
            Fault::Connection(fault) => venue.tap.inject_connection(id, *fault, process)?,
            Fault::Request(fault) => venue.taps().for_each(|tap| tap.inject_request(id, fault.clone(), process)),
            Fault::Link(fault) => {
                if *fault == LinkFault::ResetPeer {
                    venue.tap.expect_resets(true);
                }
                venue.booking.begin_link_fault(id, fault).await?;
            }
            Fault::Broker(BrokerFault::RevokePassword) if has_plain_login(venue) => venue.tap.revoke_password(true),
            Fault::Broker(fault) => venue.booking.begin_broker_fault(*fault).await?,
            Fault::Downstream(fault) => datastore_of(venue)?.inject(id, *fault).await?,
            Fault::Operator(OperatorFault::DeleteSource) => venue.booking.delete_sources().await?,
            Fault::Operator(OperatorFault::ResetOffsets | OperatorFault::DeleteDurable) => {
                for group in cast.groups() {
                    venue.booking.rewind(&group).await?;
                }
                cast.precreate_groups(venue).await?;
            }
            Fault::Node(NodeFault { action, node, .. }) => match (action, node.map_or(0, |node| usize::from(node) - 1))
            {
                (NodeAction::CutOff, node) => venue.booking.cut_off(id, node).await?,
                (action, node) => {
                    venue.booking.stop_node(node, *action == NodeAction::Stop).await?;
                    self.failing_over = Some(id);
                }
            },
        }
        if fault.is_lasting() {
            self.unhealed.push((id, fault));
        } else {
            venue.recorder.record(Event::FaultEnded { id });
        }
        Ok(())
    }

    /// For the subject a stopped node's fault ends here: the others serve it, and so its deadlines run again.
    pub(super) async fn await_failover(&mut self, venue: &Venue<'_>, cast: &Cast) -> Result<(), Halt> {
        if let Some(id) = self.failing_over {
            venue.booking.await_service(&cast.groups()).await?;
            venue.recorder.record(Event::FaultEnded { id });
            self.failing_over = None;
        }
        Ok(())
    }

    pub(super) async fn heal(&mut self, venue: &Venue<'_>, cast: &Cast) -> Result<(), Halt> {
        // First, since bringing a server back takes long.
        self.heal_requests(venue)?;
        while !self.unhealed.is_empty() {
            self.heal_latest(venue, cast).await?;
        }
        Ok(())
    }

    pub(super) fn heal_requests(&mut self, venue: &Venue) -> Result<(), Halt> {
        for (id, _) in self.unhealed.extract_if(.., |(_, fault)| matches!(fault, Fault::Request(_))) {
            venue.taps().try_for_each(|tap| tap.heal(id))?;
            venue.recorder.record(Event::FaultEnded { id });
        }
        Ok(())
    }

    pub(super) async fn heal_latest(&mut self, venue: &Venue<'_>, cast: &Cast) -> Result<(), Halt> {
        let Some((id, fault)) = self.unhealed.pop() else { return Ok(()) };
        match fault {
            Fault::Connection(_) | Fault::Request(_) => venue.taps().try_for_each(|tap| tap.heal(id))?,
            Fault::Link(_) | Fault::Node(NodeFault { action: NodeAction::CutOff, .. }) => {
                venue.booking.end_link_fault(id).await?;
                venue.tap.expect_resets(self.has(&Fault::Link(LinkFault::ResetPeer)));
            }
            Fault::Broker(BrokerFault::RevokePassword) if has_plain_login(venue) => venue.tap.revoke_password(false),
            Fault::Broker(fault) => venue.booking.end_broker_fault(fault).await?,
            Fault::Downstream(fault) => datastore_of(venue)?.heal(id, fault).await?,
            Fault::Operator(_) => {}
            Fault::Node(_) => {
                self.await_failover(venue, cast).await?;
                return Ok(venue.booking.revive(&cast.groups()).await?);
            }
        }
        venue.recorder.record(Event::FaultEnded { id });
        Ok(())
    }
}

fn has_plain_login(venue: &Venue) -> bool {
    venue.booking.names().login.as_ref().is_some_and(|login| login.method == LoginMethod::Plain)
}

fn datastore_of<'v, 'a>(venue: &'v Venue<'a>) -> Result<&'v TappedDatastore<'a>, Halt> {
    venue.datastore.as_ref().ok_or_else(|| Halt::Skipped("the subject has no database or store".to_owned()))
}
