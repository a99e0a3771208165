//! Finds the times in which a Kafka group was stable.

use std::collections::BTreeMap;

use super::{Facts, Membership, NEVER, Span};
use crate::history::{Event, ProcessId, Signal, Wire};

pub(super) fn memberships(facts: &Facts) -> Vec<Membership> {
    let mut found: Vec<Membership> = Vec::new();
    let mut partitions = facts.setup.partitions;
    let mut running: BTreeMap<ProcessId, Option<&Vec<i32>>> = BTreeMap::new();
    for record in facts.records {
        match &record.event {
            Event::Grown { partitions: more } => partitions = *more,
            Event::Started { process, .. } if facts.processes.contains_key(process) => {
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
        let mut owned: Vec<i32> = shares.values().flatten().copied().collect();
        owned.sort_unstable();
        if owned.into_iter().eq(0..partitions) {
            found.push(Membership { span: Span { from: record.at, to: NEVER }, shares });
        }
    }
    found
}

impl Facts<'_> {
    /// The group's present membership, if it is stable and no instance is owed a partition by another.
    pub(crate) fn balanced(&self) -> Option<&Membership> {
        self.memberships.last().filter(|last| {
            let sizes = || last.shares.values().map(Vec::len);
            last.span.to == NEVER && sizes().max() <= sizes().min().map(|fewest| fewest + 1)
        })
    }
}
