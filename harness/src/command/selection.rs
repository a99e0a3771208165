//! Chooses the scenarios of a run.

use std::{cmp::Reverse, collections::BTreeSet, path::PathBuf};

use super::{
    error::Problem,
    last_failures::last_failures,
    scope::Scope,
    shard::Shard,
    suite::{self, BuiltIn},
};
use crate::{
    model::{Broker, Clause, Nodes},
    report::Chosen,
    scenario::{Scenario, introduce_variants},
    subject::{Pattern, Subject},
};

/// Which scenarios to run or list.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Patterns over ids. With none, every scenario matches.
    pub globs: Vec<String>,
    /// Patterns of scenarios to leave out.
    pub exclude: Vec<String>,
    /// Only the scenarios that are there to test one of these clauses.
    pub clauses: Vec<String>,
    /// Only what failed in this run, or in the latest of this folder of runs.
    pub failed: Option<PathBuf>,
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

impl Selection {
    /// The selected scenarios, longest first.
    pub(crate) fn apply(&self, built_in: &BuiltIn, subject: &Subject) -> Result<(Vec<Scenario>, Scope), Problem> {
        let clauses = self.clauses.iter().map(|id| id.parse()).collect::<Result<Vec<Clause>, _>>()?;
        let standard = suite::built_in(built_in)?;
        let own = self.scenarios.as_deref().map(suite::at).transpose()?;
        // One subject file serves both suites, so its known failures may name scenarios of either.
        let ids: Vec<_> = standard.iter().chain(own.iter().flatten()).map(|scenario| scenario.id.as_str()).collect();
        subject.known_failing.check(&ids)?;

        let usual = |all: &[Scenario], slow| -> BTreeSet<_> {
            let plain = Self { slow, ..Self::default() };
            all.iter()
                .filter(|one| plain.reason_to_leave_out(one, subject, false).is_none())
                .map(|one| one.id.clone())
                .collect()
        };
        let mut scope = Scope {
            usual: usual(&standard, false),
            is_replaced: own.is_some(),
            ids: usual(own.as_ref().unwrap_or(&standard), self.slow),
            chosen: Some(self.in_words(&clauses)),
        };
        let mut scenarios = self.narrow(own.unwrap_or(standard), &clauses, subject)?;
        scope.ids.extend(scenarios.iter().map(|one| one.id.clone()));
        introduce_variants(&mut scenarios);
        scenarios.sort_by_key(|scenario| Reverse(scenario.expected_seconds()));

        // Dealing them out in this order gives each shard about the same work.
        let Some(Shard { index, count }) = self.shard else { return Ok((scenarios, scope)) };
        if index > scenarios.len() {
            return Err(Problem::NothingLeft(format!("shard {index} is empty; use at most {}", scenarios.len())));
        }
        Ok((scenarios.into_iter().skip(index - 1).step_by(count).collect(), scope))
    }

    fn narrow(
        &self,
        mut scenarios: Vec<Scenario>,
        clauses: &[Clause],
        subject: &Subject,
    ) -> Result<Vec<Scenario>, Problem> {
        let patterns = |texts: &[String]| texts.iter().map(|text| Pattern::new(text)).collect::<Result<Vec<_>, _>>();
        let (wanted, excluded) = (patterns(&self.globs)?, patterns(&self.exclude)?);
        let is_idle = |pattern: &&Pattern| !scenarios.iter().any(|one| pattern.matches(&one.id));
        if let Some(idle) = wanted.iter().chain(&excluded).find(is_idle) {
            return Err(Problem::NoMatch(idle.to_string()));
        }
        let failed = self.failed.as_deref().map(|place| last_failures(place, &subject.name)).transpose()?;
        if let Some(gone) = failed.iter().flatten().find(|id| scenarios.iter().all(|one| one.id != **id)) {
            return Err(Problem::NotInSuite(gone.clone()));
        }
        let has_failed = |one: &Scenario| failed.as_ref().map(|failed| failed.contains(&one.id));
        let is_named = |one: &Scenario| has_failed(one) == Some(true) || wanted.iter().any(|own| own.names(&one.id));
        scenarios.retain(|one| wanted.is_empty() || wanted.iter().any(|pattern| pattern.matches(&one.id)));
        if let Some(one) = scenarios.iter().find(|one| one.nodes > self.nodes && is_named(one)) {
            return Err(Problem::NeedsCluster(one.id.clone()));
        }
        let mut reasons = BTreeSet::new();
        scenarios.retain(|one| {
            let is_aimed = clauses.is_empty() || one.clauses.iter().any(|clause| clauses.contains(clause));
            let options = [
                (excluded.iter().any(|pattern| pattern.matches(&one.id)), "--exclude leaves some out"),
                (!is_aimed, "--clause leaves out those that are there to test other clauses"),
                (has_failed(one) == Some(false), "--failed leaves out those that did not fail"),
            ];
            let by_option = options.into_iter().find_map(|(applies, reason)| applies.then(|| reason.to_owned()));
            let reason = by_option.or_else(|| self.reason_to_leave_out(one, subject, is_named(one)));
            reason.map(|reason| reasons.insert(reason)).is_none()
        });
        if scenarios.is_empty() { Err(Problem::NothingLeft(Vec::from_iter(reasons).join("; "))) } else { Ok(scenarios) }
    }

    fn in_words(&self, clauses: &[Clause]) -> Chosen {
        let text = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        Chosen {
            patterns: self.globs.clone(),
            exclude: self.exclude.clone(),
            clauses: clauses.to_vec(),
            broker: self.broker,
            scenarios: text(&self.scenarios),
            failed: text(&self.failed),
            slow: self.slow,
            nodes: self.nodes.count(),
            shard: self.shard.map(|shard| shard.to_string()),
            repeat: 1,
        }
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
