//! What an operator does to the source and the group while the subject reads them.

use std::time::Duration;

use super::{
    conditions::{is_resolved, is_settled},
    halt::Halt,
    lifecycle::{await_balance, await_positions, restart},
    patience::Patience,
    stage::Stage,
};
use crate::{
    judge::{Facts, Message},
    model::{DISCOVERY, Event, Fault, FaultId, OperatorFault, Semantics, Signal},
    scenario::Publish,
};

/// How long a group gets to notice a new topic or partition before it is restarted, unless the scenario is patient.
const GLANCE: Duration = Duration::from_secs(2);
/// The cleaner of a broker that Ackid did not start looks for work every 15 s.
const CLEANING_TRIES: u32 = 60;
const CLEANING_PAUSE: Duration = Duration::from_millis(700);

pub(super) async fn operate(stage: &mut Stage<'_>, fault: OperatorFault) -> Result<(), Halt> {
    if fault == OperatorFault::DeleteSource && !stage.journal.look(can_tell_a_new_source) {
        let reason = "it deletes a source with a message that is not settled, or with just one in a partition";
        return Err(Halt::Skipped(reason.to_owned()));
    }
    stage.venue.director.close_scripts();
    stage.faults.inject(&stage.venue, Fault::Operator(fault), None, &stage.cast).await
}

/// Otherwise a commit for the old source could pass for one for the new, or the old position be valid in it.
fn can_tell_a_new_source(groups: &[Facts]) -> bool {
    let is_unmistakable = |facts: &Facts| {
        let has_one = |log: &[_]| matches!(log, [.., Message { position, .. }] if position.own_offset() == 0);
        !facts.owes_at(facts.end) && !facts.partitions().any(has_one)
    };
    is_resolved(groups, None) && is_settled(groups, None) && groups.iter().all(is_unmistakable)
}

/// The fault lasts until the subject has found the new source, so that no deadline runs before.
async fn recreate_source(stage: &mut Stage<'_>, id: FaultId) -> Result<(), Halt> {
    stage.venue.recorder.record(Event::Recreated);
    stage.publisher.life += 1;
    stage.venue.booking.create_sources(stage.publisher.partitions).await?;
    stage.cast.precreate_groups(&stage.venue).await?;
    if stage.venue.setup.broker.semantics() == Semantics::Log {
        let name = format!("first in source {}", stage.publisher.life + 1);
        stage
            .publisher
            .publish_to_each_partition(&stage.venue, Publish { name: name.clone(), ..Publish::default() })
            .await?;
        let has_found = |facts: &Facts| {
            facts.messages.iter().all(|message| message.publication.name != name || !message.deliveries.is_empty())
        };
        await_discovery(stage, has_found).await?;
    }
    stage.venue.recorder.record(Event::FaultEnded { id });
    Ok(())
}

pub(super) async fn grow(stage: &mut Stage<'_>, partitions: i32) -> Result<(), Halt> {
    stage.venue.recorder.record(Event::Grown { partitions });
    stage.venue.booking.grow(partitions).await?;
    stage.publisher.partitions = partitions;
    if await_discovery(stage, |facts| facts.balanced().is_some()).await? {
        await_balance(stage).await?;
        await_positions(stage).await?;
    }
    Ok(())
}

/// Most clients look for new topics and partitions only every few minutes. Whether the instances know of them now.
async fn await_discovery(stage: &mut Stage<'_>, has_found: impl Fn(&Facts) -> bool) -> Result<bool, Halt> {
    if stage
        .journal
        .look(|groups| groups.iter().all(|facts| facts.processes.values().all(|own| own.dismissed().is_some())))
    {
        return Ok(false);
    }
    let patience = Patience::For(if stage.is_patient { DISCOVERY } else { GLANCE });
    let is_found = stage.wait(patience, |groups, _| groups.iter().all(&has_found)).await?;
    if !is_found && !stage.is_patient {
        restart(stage, Signal::Terminate).await?;
    }
    Ok(is_found || !stage.is_patient)
}

pub(super) async fn compact(stage: &mut Stage<'_>) -> Result<(), Halt> {
    stage.venue.recorder.record(Event::Compacted);
    stage.venue.booking.set_compacting(true).await?;
    for _ in 0..CLEANING_TRIES {
        // The cleaner takes a segment only once a later write has closed it.
        let name = format!("end-{}", stage.publisher.published);
        let closing = Publish { key: Some(name.clone()), name, ..Publish::default() };
        stage.publisher.publish_to_each_partition(&stage.venue, closing).await?;
        stage.wait(Patience::For(CLEANING_PAUSE), |_, _| false).await?;
        if stage.venue.booking.is_compact().await? {
            return Ok(stage.venue.booking.set_compacting(false).await?);
        }
    }
    Err(Halt::Void("the broker did not compact the source; check that its log cleaner is on".to_owned()))
}

/// Ends every fault. A deleted source comes back last, since the subject must be free to find it.
pub(super) async fn heal(stage: &mut Stage<'_>) -> Result<(), Halt> {
    let deleted = stage.faults.take_deletion();
    stage.faults.heal(&stage.venue, &stage.cast).await?;
    match deleted {
        Some(id) => recreate_source(stage, id).await,
        None => Ok(()),
    }
}
