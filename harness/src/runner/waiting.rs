//! Waits on the history until something is true of it, and minds the rig meanwhile.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use super::{Halt, stage::Stage};
use crate::{
    fault::{BrokerFault, Fault},
    history::{Event, ProcessId, Wire},
    judge::{Facts, Time},
    scenario::Window,
};

/// How often the broker is asked for its view, and a condition on time alone is looked at.
const POLL: Duration = Duration::from_millis(250);
/// The runner waits this much longer than the judge requires, so that the judge sees every deadline pass.
const OVERRUN: Duration = Duration::from_millis(500);
/// However a subject keeps moving its deadline, no wait takes more than this many allowances.
const MAX_ALLOWANCES: u32 = 4;
/// A strict subject may exit over an owed message, and is then restarted, up to this many runs.
const MAX_RUNS: u32 = 8;
/// How long a supervisor waits before it starts an instance again.
const RESTART_DELAY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub(super) enum Patience {
    For(Duration),
    Recovery,
    Settle,
    Shutdown(ProcessId),
}

impl Patience {
    /// `None` when no instance is left that could do what is waited for.
    fn deadline(self, facts: &Facts, began: Time, now: Time) -> Option<Time> {
        let since = facts.last_stimulus();
        let allowance = match self {
            Self::For(length) => return Some(began + length),
            Self::Shutdown(process) => {
                let longest = began + facts.setup.timeouts.shutdown * MAX_ALLOWANCES;
                return Some(facts.shutdown_deadline(process, began).min(longest) + OVERRUN);
            }
            _ if facts.is_deserted(now) => return None,
            Self::Recovery => facts.recovery_allowance(since),
            Self::Settle => facts.settle_allowance(since),
        };
        Some((began.max(since) + allowance).min(began + allowance * MAX_ALLOWANCES) + OVERRUN)
    }
}

impl Stage<'_> {
    /// Asks a question of the history as it stands.
    pub(super) fn look<T>(&mut self, question: impl FnOnce(&[Facts]) -> T) -> T {
        self.records.extend(self.recorder.since(self.records.len()));
        question(&Facts::per_group(self.setup, &self.records))
    }

    /// The longest that any group has, by the timers that it really uses.
    pub(super) fn longest(&mut self, length: impl Fn(&Facts) -> Duration) -> Duration {
        self.look(|groups| groups.iter().map(length).max().unwrap_or_default())
    }

    pub(super) fn length_of(&mut self, window: Window) -> Duration {
        self.longest(|facts| window.length(&facts.policy))
    }

    /// Whether the condition came true before patience ran out.
    pub(super) async fn wait(
        &mut self,
        patience: Patience,
        holds: impl Fn(&[Facts], Time) -> bool,
    ) -> Result<bool, Halt> {
        let mut changes = self.recorder.changes();
        let began = self.recorder.now();
        let mut polled = began;
        loop {
            changes.mark_unchanged();
            let (now, looking) = (self.recorder.now(), Instant::now());
            let (met, deadline, to_restart) = self.look(|groups| {
                check_protocol(groups)?;
                let deadline = groups.iter().filter_map(|facts| patience.deadline(facts, began, now)).max();
                Ok::<_, Halt>((holds(groups, now), deadline, to_restart(groups, now)))
            })?;
            self.check_scope()?;
            // Looking costs more as the history grows; resting in step keeps it to a fraction of one core.
            let rest = looking.elapsed() * 8;
            self.start_again(&to_restart).await?;
            if met {
                return Ok(true);
            }
            let Some(left) = deadline.and_then(|deadline| deadline.checked_sub(now)) else {
                self.check_health().await?;
                return Ok(false);
            };
            if now >= polled + POLL {
                self.await_failover().await?;
                self.check_health().await?;
                self.observe().await;
                polled = self.recorder.now();
            }
            tokio::time::sleep(rest.min(left).min(POLL)).await;
            let _ = tokio::time::timeout(left.min(POLL), changes.changed()).await;
        }
    }

    fn check_scope(&self) -> Result<(), Halt> {
        let mut events = self.records.iter().map(|record| &record.event);
        match self.recorder.is_closed()
            || events.any(|event| matches!(event, Event::Wire { wire: Wire::OutOfScope { .. }, .. }))
        {
            true => Err(Halt::Void("nothing more can be judged".to_owned())),
            false => Ok(()),
        }
    }

    async fn start_again(&mut self, quit: &BTreeSet<ProcessId>) -> Result<(), Halt> {
        let instances = self.instances.values().filter(|instance| quit.contains(&instance.process.id));
        for (start, runs) in instances.map(|instance| (instance.start.clone(), instance.runs)).collect::<Vec<_>>() {
            if runs >= MAX_RUNS && !self.setup.supervised {
                return Err(Halt::Void(format!(
                    "instance {} exited {runs} times over an owed message",
                    start.instance
                )));
            }
            self.spawn(&start).await?;
        }
        Ok(())
    }

    pub(super) async fn check_health(&mut self) -> Result<(), Halt> {
        let now = self.recorder.now();
        self.lease.health().await?;
        self.check_silences()?;
        // A process takes a moment to be seen dead, and its clients may have reacted by then.
        self.healthy = now.saturating_sub(POLL);
        Ok(())
    }

    pub(super) fn groups(&self) -> Vec<String> {
        let groups: BTreeSet<_> = self.instances.values().map(|instance| instance.group.clone()).collect();
        groups.into_iter().collect()
    }

    /// Records how far each group has come, if that changed. A broker too busy to answer is asked again later.
    pub(super) async fn observe(&mut self) {
        let is_killed = self.unhealed.iter().any(|(_, fault)| *fault == Fault::Broker(BrokerFault::KillBroker));
        if is_killed || self.failing_over.is_some() {
            return;
        }
        for group in self.groups() {
            if let Ok(state) = self.lease.observe(&group).await
                && self.observed.insert(group.clone(), state.clone()).unwrap_or_default() != state
            {
                self.recorder.record(Event::Observed { group, state });
            }
        }
    }
}

fn to_restart(groups: &[Facts], now: Time) -> BTreeSet<ProcessId> {
    let quit = groups.iter().flat_map(|facts| {
        let delay = if facts.setup.supervised { RESTART_DELAY } else { Duration::ZERO };
        let rested = move |quit: Time| delay.is_zero() || quit + delay <= now;
        facts
            .processes
            .iter()
            .filter(move |(_, process)| process.quit().is_some_and(rested) && facts.earns_restart(process))
    });
    quit.map(|(id, _)| *id).collect()
}

/// `ACKID_GROUP_PROTOCOL` is a request, and a scenario for one protocol says nothing about another.
fn check_protocol(groups: &[Facts]) -> Result<(), Halt> {
    for facts in groups {
        let mut spoken = facts.processes.values().filter_map(|process| process.protocol);
        if let Some(wanted) = facts.policy.group_protocol
            && let Some(other) = spoken.find(|&spoken| spoken != wanted)
        {
            let (wanted, other) = (wanted.name(), other.name());
            return Err(Halt::Skipped(format!(
                "it needs the {wanted} group protocol, and the subject uses the {other} one"
            )));
        }
    }
    Ok(())
}
