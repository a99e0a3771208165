//! The parts of one running scenario, and the loop that waits on its history while it minds them.

use std::{
    collections::BTreeSet,
    mem::replace,
    time::{Duration, Instant},
};

use futures::future::join_all;
use tokio::sync::Semaphore;

use super::{
    cast::Cast, decision::Decision, effects::mind_datastore, faults::Faults, halt::Halt, journal::Journal,
    monitor::Monitor, patience::Patience, publisher::Publisher, venue::Venue,
};
use crate::{
    judge::Facts,
    model::{Event, Fault, NodeFault, ProcessId, Role, Time, Wire},
    scenario::Start,
};

/// How often the broker is asked for its view, and a condition on time alone is looked at.
const POLL: Duration = Duration::from_millis(250);
const LONGEST_REST: Duration = Duration::from_secs(2);
/// A strict subject may exit over an owed message, and is then restarted, up to this many runs.
const MAX_RUNS: u32 = 8;
/// How long a supervisor waits before it starts an instance again.
const RESTART_DELAY: Duration = Duration::from_secs(1);

pub(crate) struct Stage<'a> {
    pub(crate) venue: Venue<'a>,
    pub(crate) journal: Journal<'a>,
    pub(crate) cast: Cast,
    pub(super) faults: Faults,
    pub(super) publisher: Publisher,
    pub(super) monitor: Monitor,
    pub(super) startups: &'a Semaphore,
    pub(super) is_patient: bool,
    /// `None` where a broken guarantee ends nothing.
    pub(super) decision: Option<Decision>,
}

impl<'a> Stage<'a> {
    pub(super) fn new(venue: Venue<'a>, startups: &'a Semaphore) -> Self {
        Self {
            journal: Journal::new(venue.setup, venue.recorder.clone()),
            cast: Cast::default(),
            faults: Faults::default(),
            publisher: Publisher { partitions: venue.setup.partitions, published: 0, life: 0, stand_ins: Vec::new() },
            monitor: Monitor::default(),
            startups,
            is_patient: false,
            decision: None,
            venue,
        }
    }

    /// Whether the condition came true before patience ran out.
    pub(crate) async fn wait(
        &mut self,
        patience: Patience,
        holds: impl Fn(&[Facts], Time) -> bool,
    ) -> Result<bool, Halt> {
        let mut changes = self.venue.recorder.changes();
        let began = self.venue.recorder.now();
        let (mut polled, mut is_heard_out) = (began, false);
        loop {
            changes.mark_unchanged();
            let (now, looking) = (self.venue.recorder.now(), Instant::now());
            let (met, deadline, to_restart, is_over) = self.journal.look(|groups| {
                check_protocol(groups)?;
                let is_over = self.decision.as_mut().is_some_and(|decision| decision.ends_wait(groups, began, now));
                let deadline = groups.iter().filter_map(|facts| patience.deadline(facts, began, now)).max();
                Ok::<_, Halt>((holds(groups, now), deadline, to_restart(groups, now), is_over))
            })?;
            self.journal.check_scope()?;
            // Looking costs more as the history grows; resting in step keeps it to a fraction of one core.
            let rest = looking.elapsed() * 8;
            self.start_again(&to_restart).await?;
            if is_over {
                return Err(Halt::Decided);
            }
            if met {
                return Ok(true);
            }
            // An exit can be recorded before what led to it, such as a rejected login.
            if deadline.is_none() && !replace(&mut is_heard_out, true) {
                let processes: Vec<_> = self.cast.instances.values().map(|instance| instance.process.id).collect();
                for id in processes {
                    join_all(self.venue.taps().map(|tap| tap.hear_out(id))).await;
                }
                continue;
            }
            let Some(left) = deadline.and_then(|deadline| deadline.checked_sub(now)) else {
                self.check_health().await?;
                return Ok(false);
            };
            if now >= polled + POLL {
                self.await_failover().await?;
                self.check_health().await?;
                self.observe().await;
                mind_datastore(&self.venue, &mut self.journal).await?;
                polled = self.venue.recorder.now();
            }
            tokio::time::sleep(rest.min(left).min(LONGEST_REST)).await;
            let _ = tokio::time::timeout(left.min(POLL), changes.changed()).await;
        }
    }

    async fn start_again(&mut self, quit: &BTreeSet<ProcessId>) -> Result<(), Halt> {
        let instances = self.cast.instances.values().filter(|instance| quit.contains(&instance.process.id));
        for (start, runs) in instances.map(|instance| (instance.start.clone(), instance.runs)).collect::<Vec<_>>() {
            if runs >= MAX_RUNS
                && !self.venue.setup.supervised
                && self.journal.look(|groups| groups[0].operations().next().is_none())
            {
                return Err(Halt::Void(format!(
                    "instance {} exited {runs} times over a message that had used up its attempts",
                    start.instance
                )));
            }
            self.spawn(&start).await?;
        }
        Ok(())
    }

    pub(crate) async fn check_health(&mut self) -> Result<(), Halt> {
        let now = self.venue.recorder.now();
        self.venue.booking.health().await?;
        if let Some(datastore) = &self.venue.datastore {
            datastore.health().await?;
        }
        self.check_silences()?;
        // A process takes a moment to be seen dead, and its clients may have reacted by then.
        self.monitor.healthy = now.saturating_sub(POLL);
        Ok(())
    }

    pub(super) fn check_silences(&mut self) -> Result<(), Halt> {
        if self.cast.silences.is_empty() {
            return Ok(());
        }
        let (silences, venue) = (&self.cast.silences, &self.venue);
        self.journal.look(|groups| silences.iter().try_for_each(|silence| silence.check(venue, &groups[0])))
    }

    pub(super) fn announce(&self, step: &(impl ToString + ?Sized)) {
        self.venue.recorder.record(Event::Step { text: step.to_string() });
    }

    /// Records what the subject failed to do in time, with its last output.
    pub(super) fn give_up(&self, reason: &str) {
        self.venue.recorder.record(Event::GaveUp { reason: format!("{reason}{}", self.cast.last_output()) });
    }

    pub(super) async fn observe(&mut self) {
        if !self.faults.is_broker_away() {
            self.monitor.observe(&self.venue, self.cast.groups()).await;
        }
    }

    pub(crate) async fn spawn(&mut self, start: &Start) -> Result<ProcessId, Halt> {
        self.cast.spawn(&self.venue, start, self.faults.is_source_deleted()).await
    }

    pub(crate) async fn inject(&mut self, fault: &Fault, instance: Option<&str>) -> Result<(), Halt> {
        let process = instance.and_then(|name| self.cast.instances.get(name)).map(|instance| instance.process.id);
        let mut fault = fault.clone();
        if let Fault::Node(NodeFault { role: Some(role), node, .. }) = &mut fault {
            *node = Some(self.find_node(*role).await? as u8 + 1);
        }
        self.faults.inject(&self.venue, fault, process, &self.cast).await
    }

    async fn find_node(&mut self, role: Role) -> Result<usize, Halt> {
        let booking = self.venue.booking;
        if role != Role::Connected {
            return Ok(booking.find_node(role, &self.venue.setup.group).await?);
        }
        let latest = self.journal.records().iter().rev().find_map(|record| match record.event {
            Event::Wire { wire: Wire::Connected { node }, .. } => Some(node),
            _ => None,
        });
        let index = booking.nodes().iter().position(|node| latest == Some(node.id));
        index.ok_or_else(|| Halt::GaveUp("the subject has connected to no node".to_owned()))
    }

    pub(crate) async fn await_failover(&mut self) -> Result<(), Halt> {
        self.faults.await_failover(&self.venue, &self.cast).await
    }

    pub(crate) async fn heal(&mut self) -> Result<(), Halt> {
        self.faults.heal(&self.venue, &self.cast).await
    }

    pub(crate) async fn heal_latest(&mut self) -> Result<(), Halt> {
        self.faults.heal_latest(&self.venue, &self.cast).await
    }
}

fn to_restart(groups: &[Facts], now: Time) -> BTreeSet<ProcessId> {
    let quit = groups.iter().flat_map(|facts| {
        let delay =
            if facts.setup.supervised || facts.operations().next().is_some() { RESTART_DELAY } else { Duration::ZERO };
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
            return Err(Halt::Skipped(format!(
                "it needs the {wanted} group protocol, and the subject uses the {other} one"
            )));
        }
    }
    Ok(())
}
