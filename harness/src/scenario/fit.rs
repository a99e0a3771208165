//! Fits a scenario to a subject whose policy is fixed, or says why it does not fit.

use serde_json::{Map, Value};

use super::{definition::Scenario, step::Step};
use crate::{
    model::{Broker, Clause, Policy, Signal},
    subject::Subject,
};

pub(crate) const NO_TLS: &str = "the subject does not claim TLS; its file would say `tls = \"supported\"`";

pub(crate) fn settings(policy: &Policy) -> Map<String, Value> {
    match serde_json::to_value(policy) {
        Ok(Value::Object(settings)) => settings,
        _ => Map::new(),
    }
}

/// Why the subject, as it is deployed, cannot go through this step.
pub(crate) fn obstacle(step: &Step, subject: &Subject) -> Option<&'static str> {
    let service = &subject.deployment;
    let cannot_grow = service.message.body.as_ref().is_some_and(|body| !body.can_grow());
    match step {
        Step::Start(start) if start.group.is_some() && service.names.group.is_some() => {
            Some("it needs a second group, and the subject's is fixed")
        }
        Step::Signal { signal: Signal::Pause, .. } if !service.controls.can_pause() => {
            Some("it pauses the subject, which has a `kill` command but no `pause` command")
        }
        Step::Publish(publish) if publish.size > 0 && cannot_grow => {
            Some("it needs large messages, and the subject's body has no ${padding}")
        }
        _ => None,
    }
}

impl Scenario {
    /// The policy to run with, or the reason to skip.
    pub(crate) fn fit(&self, subject: &Subject) -> Result<Policy, String> {
        if self.reference_only && !subject.is_reference {
            return Err("it is asserted on the reference consumer only".to_owned());
        }
        if !subject.brokers.contains(&self.broker) {
            return Err(format!("the subject does not claim {}", self.broker));
        }
        if self.tls && subject.tls.is_none() {
            return Err(NO_TLS.to_owned());
        }
        let waives = |clause: &Clause| subject.unsupported.contains(clause);
        if !self.clauses.is_empty() && self.clauses.iter().all(waives) {
            let ids: Vec<_> = self.clauses.iter().map(|clause| clause.id()).collect();
            return Err(format!("the subject does not claim {}", ids.join(" or ")));
        }
        if self.policy.has_destination() && waives(&Clause::Routed) {
            return Err(format!("the subject does not claim {}", Clause::Routed));
        }
        if let Some(obstacle) = self.steps.iter().find_map(|step| obstacle(step, subject)) {
            return Err(obstacle.to_owned());
        }
        self.accepts(&subject.policy)?;
        let policy = subject.policy.over(&self.policy);
        let (attempts, needed) = (policy.attempts(self.broker) as usize, self.attempts_needed());
        if attempts < needed.min(self.policy.attempts(self.broker) as usize) {
            return Err(format!("it needs {needed} attempts, and the subject's are fixed at {attempts}"));
        }
        Ok(policy)
    }

    /// Whether it still tests what it is for with these settings fixed, or why not.
    pub(crate) fn accepts(&self, fixed: &Policy) -> Result<(), String> {
        let fixed = settings(fixed);
        for (key, wanted) in settings(&self.policy) {
            let has = &fixed[&key];
            if !wanted.is_null() && !has.is_null() && *has != wanted && self.insists_on(&key) {
                return Err(format!("it needs {key} = {wanted}, and the subject's is fixed at {has}"));
            }
        }
        Ok(())
    }

    /// These keys change what a scenario tests, where the others only change its pace.
    fn insists_on(&self, key: &str) -> bool {
        match (key, self.broker) {
            ("mode" | "group_protocol", Broker::Kafka) | ("ordered", Broker::Nats) | ("dead_letter", _) => true,
            _ => self.exact.iter().any(|exact| exact == key),
        }
    }

    fn attempts_needed(&self) -> usize {
        let scripts = self.steps.iter().filter_map(|step| match step {
            Step::Publish(publish) => Some(publish.calls.attempts_needed()),
            _ => None,
        });
        scripts.max().unwrap_or(0)
    }
}
