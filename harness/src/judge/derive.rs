//! Takes a history through the steps that make facts of it.

use std::collections::BTreeMap;

use super::{
    deadlines::find_calm,
    facts::Facts,
    fate::decide,
    semantics::{Leases, Log, Rules},
    trace::collect,
};
use crate::model::{Event, Policy, Record, Semantics, Setup};

impl<'h> Facts<'h> {
    /// One set of facts per group; all but a few scenarios have one group.
    pub(crate) fn per_group(setup: &'h Setup, records: &'h [Record]) -> Vec<Self> {
        let mut groups = BTreeMap::new();
        for record in records {
            if let Event::Started { group, attempts, .. } = &record.event {
                groups.entry(group.as_str()).or_insert(*attempts);
            }
        }
        if groups.is_empty() {
            groups.insert(&setup.group, None);
        }
        groups.into_iter().map(|(group, attempts)| Self::of(setup, records, group, attempts)).collect()
    }

    fn of(setup: &'h Setup, records: &'h [Record], group: &str, attempts: Option<u16>) -> Self {
        let own = Policy { attempts: attempts.map(|attempts| attempts.max(1).into()), ..Policy::default() };
        let mut trace = collect(setup, records, group, own.over(&setup.policy));
        let mut rules: Box<dyn Rules> = match setup.broker.semantics() {
            Semantics::Log => Box::new(Log::default()),
            Semantics::Lease => Box::new(Leases),
        };
        decide(&mut trace, &mut *rules);
        let mut advances: Vec<_> = trace.messages.iter().filter_map(|message| message.resolved).collect();
        advances.sort_unstable();
        let (stimuli, calm, lapses) = (Vec::new(), Vec::new(), Vec::new());
        let mut facts = Self { trace, rules, advances, stimuli, calm, lapses };
        find_calm(&mut facts);
        facts
    }
}
