//! Finds the times in which a group was stable.

use std::collections::BTreeMap;

use super::process::Process;
use crate::model::{Event, Inputs, NEVER, ProcessId, Record, Setup, Signal, Span, Wire};

/// A time in which every running instance has synced, and each partition has one owner.
pub(crate) struct Membership {
    pub(crate) span: Span,
    pub(crate) shares: BTreeMap<ProcessId, Vec<i32>>,
}

impl Membership {
    /// No process has a partition that another should have.
    pub(crate) fn is_balanced(&self) -> bool {
        // Some assignors share out each topic by itself.
        let input = |partition| Inputs::split(partition).0;
        self.is_even(&|_| true)
            || self.shares.values().flatten().all(|&one| self.is_even(&|other| input(other) == input(one)))
    }

    pub(crate) fn is_even(&self, counts: &dyn Fn(i32) -> bool) -> bool {
        let sizes = || self.shares.values().map(|share| share.iter().filter(|&&partition| counts(partition)).count());
        sizes().max() <= sizes().min().map(|fewest| fewest + 1)
    }

    pub(crate) fn owner(&self, partition: i32) -> Option<ProcessId> {
        self.shares.iter().find(|(_, share)| share.contains(&partition)).map(|(process, _)| *process)
    }
}

pub(super) fn memberships(
    setup: &Setup,
    records: &[Record],
    processes: &BTreeMap<ProcessId, Process>,
) -> Vec<Membership> {
    let mut found: Vec<Membership> = Vec::new();
    let mut partitions = setup.partitions;
    let mut running: BTreeMap<ProcessId, Option<&Vec<i32>>> = BTreeMap::new();
    for record in records {
        match &record.event {
            Event::Grown { partitions: more } => partitions = *more,
            Event::Started { process, .. } if processes.contains_key(process) => {
                running.insert(*process, None);
            }
            Event::Exited { process, .. } => _ = running.remove(process),
            Event::Signalled { process, signal: Signal::Pause }
            | Event::Wire { process, wire: Wire::Unassigned, .. } => {
                running.entry(*process).and_modify(|share| *share = None);
            }
            Event::Wire { process, wire: Wire::Assigned { partitions, .. }, .. } => {
                running.entry(*process).and_modify(|share| *share = Some(partitions));
            }
            _ => continue,
        }
        if let Some(open) = found.last_mut().filter(|last| last.span.to == NEVER) {
            open.span.to = record.at;
        }
        let shares: Option<BTreeMap<_, _>> =
            running.iter().map(|(process, share)| Some((*process, Vec::clone((*share)?)))).collect();
        let Some(shares) = shares else { continue };
        let mut owned: Vec<i32> =
            shares.values().flatten().copied().filter(|&one| !setup.inputs.is_retry(one)).collect();
        owned.sort_unstable();
        if owned.into_iter().eq(setup.inputs.source_partitions(partitions)) {
            found.push(Membership { span: Span { from: record.at, to: NEVER }, shares });
        }
    }
    found
}
