//! Chooses the scenarios of a run.

use std::{cmp::Reverse, collections::BTreeSet, path::PathBuf, str::FromStr};

use super::{
    error::Problem,
    suite::{self, BuiltIn},
};
use crate::{
    model::{Broker, Nodes},
    report::SuiteShare,
    scenario::Scenario,
    subject::{Pattern, Subject},
};

/// Which scenarios to run or list.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Patterns over ids. With none, every scenario matches.
    pub globs: Vec<String>,
    /// Only this broker's scenarios.
    pub broker: Option<Broker>,
    /// A file or folder that takes the place of the built-in suite.
    pub scenarios: Option<PathBuf>,
    /// Slow scenarios too.
    pub slow: bool,
    /// With a cluster, the scenarios that need one too.
    pub nodes: Nodes,
    /// One share of what is selected.
    pub shard: Option<Shard>,
}

/// Share `I` of `N`, counted from 1.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (index, count) = text.split_once('/')?;
            let (index, count) = (index.trim().parse().ok()?, count.trim().parse().ok()?);
            (1..=count).contains(&index).then_some(Self { index, count })
        };
        parse().ok_or("write I/N with I from 1 to N, as in 2/4")
    }
}

/// What a subject is given when nothing is chosen.
pub(crate) struct WholeSuite {
    ids: BTreeSet<String>,
    /// The user's own scenarios run in its place, and may have the same ids.
    is_replaced: bool,
}

impl WholeSuite {
    pub(crate) fn share_of(&self, chosen: &[Scenario]) -> SuiteShare {
        let selected = chosen.iter().filter(|one| !self.is_replaced && self.ids.contains(&one.id)).count();
        SuiteShare { selected, suite: self.ids.len() }
    }
}

impl Selection {
    /// The selected scenarios, longest first.
    pub(crate) fn apply(&self, built_in: &BuiltIn, subject: &Subject) -> Result<(Vec<Scenario>, WholeSuite), Problem> {
        let patterns = self.globs.iter().map(|glob| Pattern::new(glob)).collect::<Result<Vec<_>, _>>()?;
        let standard = suite::built_in(built_in)?;
        let own = self.scenarios.as_deref().map(suite::at).transpose()?;
        // One subject file serves both suites, so its known failures may name scenarios of either.
        let ids: Vec<_> = standard.iter().chain(own.iter().flatten()).map(|scenario| scenario.id.as_str()).collect();
        subject.check_known_failing(&ids)?;

        let usual = standard.iter().filter(|one| Self::default().reason_to_leave_out(one, subject, false).is_none());
        let whole = WholeSuite { ids: usual.map(|one| one.id.clone()).collect(), is_replaced: own.is_some() };

        let mut scenarios = own.unwrap_or(standard);
        if let Some(idle) = patterns.iter().find(|pattern| !scenarios.iter().any(|one| pattern.matches(&one.id))) {
            return Err(Problem::NoMatch(idle.to_string()));
        }
        scenarios.retain(|one| patterns.is_empty() || patterns.iter().any(|pattern| pattern.matches(&one.id)));
        let is_named = |one: &Scenario| patterns.iter().any(|pattern| pattern.names(&one.id));
        if let Some(one) = scenarios.iter().find(|one| one.nodes > self.nodes && is_named(one)) {
            return Err(Problem::NeedsCluster(one.id.clone()));
        }
        let mut reasons = BTreeSet::new();
        scenarios.retain(|one| {
            self.reason_to_leave_out(one, subject, is_named(one)).map(|reason| reasons.insert(reason)).is_none()
        });
        if scenarios.is_empty() {
            return Err(Problem::NothingLeft(Vec::from_iter(reasons).join("; ")));
        }
        scenarios.sort_by_key(|scenario| Reverse(scenario.expected_seconds()));

        // Dealing them out in this order gives each shard about the same work.
        let Some(Shard { index, count }) = self.shard else { return Ok((scenarios, whole)) };
        if index > scenarios.len() {
            return Err(Problem::NothingLeft(format!("shard {index} is empty; use at most {}", scenarios.len())));
        }
        Ok((scenarios.into_iter().skip(index - 1).step_by(count).collect(), whole))
    }

    fn reason_to_leave_out(&self, scenario: &Scenario, subject: &Subject, named: bool) -> Option<String> {
        if self.broker.is_some_and(|broker| broker != scenario.broker) {
            Some(format!("--broker leaves out {}", scenario.broker))
        } else if !subject.brokers.contains(&scenario.broker) {
            Some(format!("the subject does not list {} in `brokers`", scenario.broker))
        } else if scenario.nodes > self.nodes {
            Some("scenarios for a cluster need --nodes 3".to_owned())
        } else if scenario.reference_only && !subject.is_reference && !named {
            Some("some are for the reference consumer only".to_owned())
        } else if let Some(reason) = scenario.unmet_need(subject).filter(|_| !named) {
            Some(reason)
        } else if scenario.slow && !self.slow && !named {
            Some("slow scenarios need --slow, or their exact id".to_owned())
        } else {
            None
        }
    }
}
