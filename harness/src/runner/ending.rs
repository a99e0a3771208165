//! How every scenario ends: calm, fresh probes, a restart only if one is needed, and the broker's last word.

use std::{collections::BTreeMap, time::Duration};

use super::{
    conditions::{ABSENT, are_at_work, is_resolved, is_settled},
    effects::read_effects,
    halt::Halt,
    lifecycle::{await_exit, await_first_positions, restart, send_signal, start},
    operator,
    patience::Patience,
    stage::Stage,
};
use crate::{
    judge::{Facts, Message},
    model::{Clause, Event, MessageId, NEVER, Signal},
    scenario::{Publish, Start},
};

/// How long a strict subject gets to rewind by itself, before a restart does it.
const REWIND: Duration = Duration::from_secs(4);
/// After a missed deadline, long enough for a probe's commit to show that a stalled message is a lost one.
const LAST_CHANCE: Duration = Duration::from_secs(3);
/// How many more rounds an owed message is given.
const ROUNDS: usize = 2;

fn any_message(groups: &[Facts], matches: impl Fn(&Facts, &Message) -> bool) -> bool {
    groups.iter().any(|facts| facts.messages.iter().any(|message| matches(facts, message)))
}

fn has_overdue(facts: &Facts) -> bool {
    facts.messages.iter().any(|message| facts.overdue(message).is_some())
}

/// The calls so far of each message that is owed and first in its partition, by the index of its group.
type Debts = BTreeMap<(usize, MessageId), usize>;

fn debts(groups: &[Facts]) -> Debts {
    let debts = groups.iter().enumerate().flat_map(|(group, facts)| {
        let open = facts.messages.iter().filter(|message| {
            let first_in_line = !message.blocked.iter().any(|span| span.contains(facts.end));
            message.owed().is_some_and(|owed| owed.contains(facts.end)) && first_in_line
        });
        open.map(move |message| ((group, message.publication.message), message.attempts.len()))
    });
    debts.collect()
}

/// Whether each earlier debt was paid, or has reached the calls that `wanted` gives for its earlier calls and attempts.
fn has_moved(groups: &[Facts], earlier: &Debts, wanted: fn(usize, usize) -> usize) -> bool {
    let mut open = debts(groups).into_iter();
    open.all(|(debt, calls)| earlier.get(&debt).is_none_or(|&before| calls >= wanted(before, groups[debt.0].limit)))
}

pub(super) async fn ending(stage: &mut Stage<'_>) -> Result<(), Halt> {
    stop_if_decided(stage)?;
    stage.announce("end every fault, publish a last message to each partition, and wait until all are settled");
    calm(stage).await?;
    if is_stuck_in_a_circle(stage).await? {
        stage.give_up("a message was called over and over");
        return read_back(stage).await;
    }
    // A probe would wake a relay that sleeps on the rows it has.
    await_records(stage).await?;
    // A restart hides a stall, so the probes come first.
    let overdue = stage.journal.look(|groups| groups.iter().any(has_overdue));
    let patience = if overdue { Patience::For(LAST_CHANCE) } else { Patience::Recovery };
    let mut resolved = probe(stage, patience).await?;
    if resolved {
        resolved = redeliver_owed(stage).await?;
    } else {
        // A dead letter that asked for no reply shows only in the destination.
        read_destination(stage).await?;
        resolved = stage.journal.look(|groups| is_resolved(groups, None));
    }
    let may_return = |facts: &Facts, message: &Message| message.is_due_at(facts.end) && message.settled.is_none();
    if !resolved {
        // Marks the time, so that the deadline which passed is on record before the restart.
        stage.give_up("a message was left unresolved");
        stop_if_decided(stage)?;
        if stage.journal.look(|groups| any_message(groups, may_return)) {
            restart(stage, Signal::Kill).await?;
            stage.wait(Patience::Recovery, |groups, _| !any_message(groups, may_return)).await?;
        }
    }
    await_return(stage).await?;
    wind_down(stage).await?;
    read_back(stage).await
}

/// After a missed deadline, which is on record only once the runner has given up.
fn stop_if_decided(stage: &mut Stage<'_>) -> Result<(), Halt> {
    let is_missed = |facts: &Facts| has_overdue(facts) || !facts.missed_settlements().is_empty();
    let is_over = stage.journal.look(|groups| groups.iter().any(|facts| is_missed(facts) && facts.is_decided()));
    if is_over { Err(Halt::Decided) } else { Ok(()) }
}

/// Waits for no deadline. A probe shows whether the subject has moved on from a message, and so lost it.
pub(super) async fn short_ending(stage: &mut Stage<'_>) -> Result<(), Halt> {
    stage.decision = None;
    stage.give_up(&Halt::Decided.to_string());
    set_free(stage).await?;
    publish_probes(stage).await?;
    let is_open = |facts: &Facts, message: &Message| {
        (message.is_due_at(facts.end) || message.settled.is_some() && message.cleared().is_none())
            && !facts.is_written_off(message)
    };
    let is_done = |groups: &[Facts], _| !any_message(groups, is_open) && is_settled(groups, None);
    stage.wait(Patience::For(LAST_CHANCE), is_done).await?;
    read_back(stage).await
}

/// Takes away everything that hinders the subject.
async fn set_free(stage: &mut Stage<'_>) -> Result<(), Halt> {
    operator::heal(stage).await?;
    stage.venue.director.release_all();
    let paused = stage.cast.instances.iter().filter(|(_, instance)| instance.process.is_paused());
    for instance in paused.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
        send_signal(stage, &instance, Signal::Resume).await?;
    }
    Ok(())
}

/// Also sees that an instance is on duty.
async fn calm(stage: &mut Stage<'_>) -> Result<(), Halt> {
    set_free(stage).await?;
    let instances: Vec<_> =
        stage.cast.instances.values().map(|instance| (instance.start.instance.clone(), instance.process.id)).collect();
    let mut on_duty = false;
    for (instance, id) in instances {
        let (dismissed, rejected) = stage.journal.look(|groups| {
            let process = groups.iter().find_map(|facts| facts.processes.get(&id));
            process.map_or((false, false), |process| (process.dismissed().is_some(), process.rejected().is_some()))
        });
        match (dismissed, rejected) {
            (_, true) => send_signal(stage, &instance, Signal::Kill).await?,
            (true, _) => _ = await_exit(stage, &instance).await?,
            _ => on_duty = true,
        }
    }
    if !on_duty {
        let earlier = stage.cast.instances.values().next().map(|instance| instance.start.clone());
        let first = earlier.unwrap_or(Start { instance: "a".to_owned(), ..Start::default() });
        start(stage, &Start { wrong_password: false, ..first }).await?;
    }
    Ok(())
}

/// A subject that only repeats a slow call gets its deadline here, since a probe would start that afresh.
async fn is_stuck_in_a_circle(stage: &mut Stage<'_>) -> Result<bool, Halt> {
    let circles = |facts: &Facts| facts.holds.iter().any(|hold| hold.is_circling);
    let is_done = |groups: &[Facts]| is_resolved(groups, None) && is_settled(groups, None);
    if !stage.journal.look(|groups| groups.iter().any(circles)) {
        return Ok(false);
    }
    let is_late = |facts: &Facts| !facts.missed_settlements().is_empty() || has_overdue(facts);
    stage.wait(Patience::Settle, |groups, _| is_done(groups) || groups.iter().any(is_late)).await?;
    Ok(stage.journal.look(|groups| !is_done(groups) && groups.iter().any(is_late)))
}

/// After a fault every instance must come back, even if the others do all the work.
async fn await_return(stage: &mut Stage<'_>) -> Result<(), Halt> {
    let are_back = |groups: &[Facts], now| groups[0].faults.is_empty() || are_at_work(groups, now);
    if !stage.wait(Patience::Recovery, are_back).await? {
        stage.give_up(ABSENT);
    }
    Ok(())
}

async fn probe(stage: &mut Stage<'_>, patience: Patience) -> Result<bool, Halt> {
    await_first_positions(stage).await?;
    publish_probes(stage).await?;
    stage.wait(patience, |groups, _| is_resolved(groups, None)).await
}

async fn publish_probes(stage: &mut Stage<'_>) -> Result<(), Halt> {
    let probe = Publish { name: "final probe".to_owned(), ..Publish::default() };
    stage.publisher.publish_to_each_partition(&stage.venue, probe).await
}

/// Each round may fail again, or uncover another owed message further down the partition.
async fn redeliver_owed(stage: &mut Stage<'_>) -> Result<bool, Halt> {
    for _ in 0..ROUNDS {
        let earlier = stage.journal.look(debts);
        if earlier.is_empty() {
            break;
        }
        let called = |groups: &[Facts], _| has_moved(groups, &earlier, |calls, _| calls + 1);
        if !stage.wait(Patience::For(REWIND), called).await? {
            restart(stage, Signal::Terminate).await?;
            if !stage.wait(Patience::Recovery, called).await? {
                return Ok(false);
            }
        }
        let answered =
            |groups: &[Facts]| groups.iter().all(|facts| facts.attempts().all(|(_, call)| call.answer.is_some()));
        let round_over = |groups: &[Facts], _| {
            has_moved(groups, &earlier, |calls, attempts| (calls + 1).next_multiple_of(attempts))
                && answered(groups)
                && is_resolved(groups, None)
        };
        // A round that a restart cut short ends on another count.
        if !stage.wait(Patience::Recovery, round_over).await? && !stage.journal.look(|groups| is_resolved(groups, None))
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Each row's record is waited for until its deadline, once.
async fn await_records(stage: &mut Stage<'_>) -> Result<(), Halt> {
    let is_due = |facts: &Facts, message: &Message| {
        facts.setup.claims.are_paired() && message.awaits_output() && facts.record_deadline(message).is_none()
    };
    stage.wait(Patience::Recovery, |groups, _| !any_message(groups, is_due)).await.map(drop)
}

/// Waits for the settlements, the rescues and the last leases. What stays out is the judge's matter.
async fn wind_down(stage: &mut Stage<'_>) -> Result<(), Halt> {
    let missed = stage.journal.look(|groups| groups.iter().any(|facts| !facts.missed_settlements().is_empty()));
    if !missed && !stage.wait(Patience::Settle, |groups, _| is_settled(groups, None)).await? {
        stage.give_up("a message was left unsettled");
    }
    let rescues = stage.venue.setup.policy.has_destination() && !stage.venue.setup.waived.contains(&Clause::Stranded);
    let leased = |groups: &[Facts], now| {
        any_message(groups, |facts, message| {
            message.settled.is_none() && facts.rules.lease_over(facts, message).is_some_and(|over| now <= over)
        })
    };
    let to_rescue = |groups: &[Facts]| rescues && any_message(groups, |_, message| message.awaits_rescue());
    stage.wait(Patience::Recovery, |groups, now| !leased(groups, now) && !to_rescue(groups)).await?;
    // A lease may be longer than the recovery deadline.
    let lease = stage.journal.longest(|facts| facts.rules.lease(facts));
    stage.wait(Patience::For(lease), |groups, now| !leased(groups, now)).await?;
    // A rescue may have only just begun its write.
    let is_writing = |facts: &Facts, message: &Message| facts.may_yet_show_a_commit(message, NEVER);
    stage.wait(Patience::For(LAST_CHANCE), |groups, _| !any_message(groups, is_writing)).await?;
    await_records(stage).await
}

async fn read_back(stage: &mut Stage<'_>) -> Result<(), Halt> {
    // First, since it waits for transactions to be complete.
    read_effects(&stage.venue).await?;
    stage.observe().await;
    let stored = stage.venue.booking.stored().await?;
    let is_stored = |message: &Message| {
        let position = message.position;
        stored.iter().any(|(first, end)| {
            first.partition == position.partition && (first.offset..*end).contains(&position.own_offset())
        })
    };
    if stage.journal.look(|groups| any_message(groups, |_, message| message.gone.is_none() && !is_stored(message))) {
        return Err(Halt::VoidSince(
            "the broker lost messages that it had stored; check its retention and its log".to_owned(),
            Duration::ZERO,
        ));
    }
    read_destination(stage).await
}

async fn read_destination(stage: &mut Stage<'_>) -> Result<(), Halt> {
    if stage.venue.setup.policy.has_destination() {
        let letters = stage.venue.dead_letters().await?;
        stage.venue.recorder.record(Event::ReadBack { letters });
    }
    Ok(())
}
