//! How every scenario ends: calm, fresh probes, a restart only if one is needed, and the broker's last word.

use std::{collections::BTreeMap, time::Duration};

use super::{
    Halt,
    conditions::{is_resolved, is_settled},
    stage::Stage,
    waiting::Patience,
};
use crate::{
    clause::Clause,
    history::{Event, MessageId, Signal},
    judge::{Facts, Message},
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

/// The calls so far of each message that is owed and first in its partition, by the index of its group.
type Debts = BTreeMap<(usize, MessageId), usize>;

fn debts(groups: &[Facts]) -> Debts {
    let debts = groups.iter().enumerate().flat_map(|(group, facts)| {
        let open = facts.messages.iter().filter(|message| {
            let first_in_line = !message.blocked.iter().any(|span| span.contains(facts.end));
            message.owed().is_some_and(|owed| owed.contains(facts.end)) && first_in_line
        });
        open.map(move |message| ((group, message.publication.message), message.calls.len()))
    });
    debts.collect()
}

/// Whether each earlier debt was paid, or has reached the calls that `wanted` gives for its earlier calls and attempts.
fn has_moved(groups: &[Facts], earlier: &Debts, wanted: fn(usize, usize) -> usize) -> bool {
    let mut open = debts(groups).into_iter();
    open.all(|(debt, calls)| earlier.get(&debt).is_none_or(|&before| calls >= wanted(before, groups[debt.0].attempts)))
}

impl Stage<'_> {
    pub(super) async fn ending(&mut self) -> Result<(), Halt> {
        self.calm().await?;
        // A restart hides a stall, so the probes come first.
        let overdue = self.look(|groups| any_message(groups, |facts, message| facts.overdue(message).is_some()));
        let patience = if overdue { Patience::For(LAST_CHANCE) } else { Patience::Recovery };
        let mut resolved = self.probe(patience).await?;
        if resolved {
            resolved = self.redeliver_owed().await?;
        } else {
            // A dead letter that asked for no reply shows only in the destination.
            self.read_destination().await?;
            resolved = self.look(|groups| is_resolved(groups, None));
        }
        let may_return = |facts: &Facts, message: &Message| message.is_due_at(facts.end) && message.settled.is_none();
        if !resolved {
            // Marks the time, so that the deadline which passed is on record before the restart.
            self.recorder
                .record(Event::GaveUp { reason: format!("a message was left unresolved{}", self.last_output()) });
            if self.look(|groups| any_message(groups, may_return)) {
                self.restart(Signal::Kill).await?;
                self.wait(Patience::Recovery, |groups, _| !any_message(groups, may_return)).await?;
            }
        }
        self.wind_down().await?;
        self.read_back().await
    }

    /// Takes away everything that hinders the subject, and sees that an instance is on duty.
    async fn calm(&mut self) -> Result<(), Halt> {
        self.heal().await?;
        self.handler.release_all();
        let instances: Vec<_> =
            self.instances.values().map(|instance| (instance.start.instance.clone(), instance.process.id)).collect();
        let mut on_duty = false;
        for (instance, id) in instances {
            let (dismissed, rejected) = self.look(|groups| {
                let process = groups.iter().find_map(|facts| facts.processes.get(&id));
                process.map_or((false, false), |process| (process.dismissed().is_some(), process.rejected().is_some()))
            });
            if self.instances[&instance].process.is_paused() {
                self.signal(&instance, Signal::Resume).await?;
            }
            match (dismissed, rejected) {
                (_, true) => self.signal(&instance, Signal::Kill).await?,
                (true, _) => _ = self.await_exit(&instance).await?,
                _ => on_duty = true,
            }
        }
        if !on_duty {
            let earlier = self.instances.values().next().map(|instance| instance.start.clone());
            let start = earlier.unwrap_or(Start { instance: "a".to_owned(), ..Start::default() });
            self.start(&Start { wrong_password: false, ..start }).await?;
        }
        Ok(())
    }

    async fn probe(&mut self, patience: Patience) -> Result<bool, Halt> {
        let count = Some(self.partitions.unsigned_abs()).filter(|&count| count > 1);
        self.publish(vec![&Publish { name: "final probe".to_owned(), count, spread: true, ..Publish::default() }])
            .await?;
        self.wait(patience, |groups, _| is_resolved(groups, None)).await
    }

    /// Each round may fail again, or uncover another owed message further down the partition.
    async fn redeliver_owed(&mut self) -> Result<bool, Halt> {
        for _ in 0..ROUNDS {
            let earlier = self.look(debts);
            if earlier.is_empty() {
                break;
            }
            let called = |groups: &[Facts], _| has_moved(groups, &earlier, |calls, _| calls + 1);
            if !self.wait(Patience::For(REWIND), called).await? {
                self.restart(Signal::Terminate).await?;
                if !self.wait(Patience::Recovery, called).await? {
                    return Ok(false);
                }
            }
            let answered =
                |groups: &[Facts]| groups.iter().all(|facts| facts.calls().all(|(_, call)| call.answer.is_some()));
            let round_over = |groups: &[Facts], _| {
                has_moved(groups, &earlier, |calls, attempts| (calls + 1).next_multiple_of(attempts))
                    && answered(groups)
                    && is_resolved(groups, None)
            };
            // A round that a restart cut short ends on another count.
            if !self.wait(Patience::Recovery, round_over).await? && !self.look(|groups| is_resolved(groups, None)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Waits for the settlements, the rescues and the last leases. What stays out is the judge's matter.
    async fn wind_down(&mut self) -> Result<(), Halt> {
        let missed = self.look(|groups| groups.iter().any(|facts| !facts.missed_settlements().is_empty()));
        if !missed && !self.wait(Patience::Settle, |groups, _| is_settled(groups, None)).await? {
            self.recorder
                .record(Event::GaveUp { reason: format!("a message was left unsettled{}", self.last_output()) });
        }
        let rescues = self.setup.policy.has_destination() && !self.setup.waived.contains(&Clause::Stranded);
        let leased = |groups: &[Facts], now| {
            any_message(groups, |facts, message| {
                message.settled.is_none() && facts.lease_over(message).is_some_and(|over| now <= over)
            })
        };
        let to_rescue = |groups: &[Facts]| rescues && any_message(groups, |_, message| message.awaits_rescue());
        self.wait(Patience::Recovery, |groups, now| !leased(groups, now) && !to_rescue(groups)).await?;
        // A lease may be longer than the recovery deadline.
        let lease = self.longest(|facts| facts.longest_lease());
        self.wait(Patience::For(lease), |groups, now| !leased(groups, now)).await.map(drop)
    }

    async fn read_back(&mut self) -> Result<(), Halt> {
        self.observe().await;
        let stored = self.lease.stored().await?;
        let is_stored = |message: &Message| {
            let position = message.position;
            stored.iter().any(|(first, end)| {
                first.partition == position.partition && (first.offset..*end).contains(&position.offset)
            })
        };
        if self.look(|groups| any_message(groups, |_, message| message.gone.is_none() && !is_stored(message))) {
            return Err(Halt::VoidSince(
                "the broker lost messages that it had stored; check its retention and its log".to_owned(),
                Duration::ZERO,
            ));
        }
        self.read_destination().await
    }

    async fn read_destination(&mut self) -> Result<(), Halt> {
        if self.setup.policy.has_destination() {
            let letters = self.lease.dead_letters().await?;
            self.recorder.record(Event::ReadBack { letters });
        }
        Ok(())
    }
}
