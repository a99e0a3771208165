//! Fits a scenario to a subject whose policy is fixed, or says why it does not fit.

use std::{collections::BTreeSet, time::Duration};

use serde_json::{Map, Value};

use super::{definition::Scenario, message::Body, need::Need, script::Reply, step::Step};
use crate::{
    model::{
        Action, Answer, Broker, Clause, Downstream, DownstreamFault, Fault, OperatorFault, Policy, Request,
        RequestFault, Signal,
    },
    subject::{LetterFormat, Subject},
};

const LATEST: &str = "it publishes before the subject has ever run, and the subject starts at the latest message";
const MOST_ATTEMPTS: usize = 20;
/// What a subject's own back-off may add to a scenario.
const LONGEST_DELAY: Duration = Duration::from_secs(120);
const EXCLUSIVE: &str = "it needs two instances, and the subject has a push consumer without a queue group";
const NO_FAILURES: &str = "it has a call fail, which a script can do only to the handler and to PostgreSQL";
const NO_TLS: &str = "the subject does not claim TLS; its file would say `tls = \"supported\"`";

pub(crate) fn settings(policy: &Policy) -> Map<String, Value> {
    match serde_json::to_value(policy) {
        Ok(Value::Object(settings)) => settings,
        _ => Map::new(),
    }
}

/// Why these waivers leave nothing to test in a scenario that is there for these clauses, if they do.
pub(crate) fn waived_away(clauses: &[Clause], policy: &Policy, waived: &BTreeSet<Clause>) -> Option<String> {
    let needs = [clauses, if policy.has_destination() { &[Clause::Routed] } else { &[] }];
    let unmet = needs.into_iter().find(|any| !any.is_empty() && any.iter().all(|clause| waived.contains(clause)))?;
    let ids: Vec<_> = unmet.iter().map(|clause| clause.id()).collect();
    Some(format!("the subject does not claim {}", ids.join(" or ")))
}

impl Scenario {
    /// The index of the first step that the subject, as it is deployed, cannot go through, and why.
    pub(crate) fn obstacle(&self, subject: &Subject) -> Option<(usize, &'static str)> {
        let (service, habits) = (&subject.deployment, subject.habits(self.broker));
        let cannot_grow = service.message.body.as_ref().is_some_and(|body| !body.can_grow());
        let claims = service.downstreams.claims();
        let wraps = !claims.is_empty() || service.handler.batch || service.letters == LetterFormat::Envelope;
        let feeds = service.names.feeds(self.broker).len().max(self.fewest_sources());
        let is_start = |step: &Step| matches!(step, Step::Start(_));
        let first_start =
            if self.instances > 0 { 0 } else { self.steps.iter().position(is_start).unwrap_or(usize::MAX) };
        let obstacle = |index: usize, step: &Step| {
            Some(match step {
                Step::Start(start)
                    if start.group.is_some()
                        && let Some(reason) = keeps_to_one_group(subject) =>
                {
                    reason
                }
                Step::Start(start) if habits.is_exclusive && start.instance != "a" && start.group.is_none() => {
                    EXCLUSIVE
                }
                Step::Start(start)
                    if habits.starts_at_latest
                        && start.group.is_some()
                        && self.steps[..index].iter().any(|step| matches!(step, Step::Publish(_))) =>
                {
                    LATEST
                }
                Step::Publish(_) if habits.starts_at_latest && index < first_start => LATEST,
                Step::Signal { signal: Signal::Pause, .. } if !service.controls.can_pause() => {
                    "it pauses the subject, which has a `kill` command but no `pause` command"
                }
                Step::Publish(publish) if publish.size > 0 && cannot_grow => {
                    "it needs large messages, and the subject's body has no ${padding}"
                }
                Step::Publish(publish) if wraps && publish.body.lacks_id() => {
                    "a message with no id in its body cannot be told in a batch, an envelope, a row or an output"
                }
                Step::Publish(publish)
                    if publish.body == Body::Same
                        && (!service.message.is_standard() || subject.unsupported.contains(&Clause::Context)) =>
                {
                    "it sends one body many times, and the subject has a body of its own or forwards no headers"
                }
                Step::Inject { fault: Fault::Operator(_), .. } if habits.starts_at_latest => {
                    "it takes the group's position away, and the subject starts at the latest message"
                }
                Step::Inject { fault: Fault::Operator(OperatorFault::DeleteSource), .. }
                    if !service.names.retry.is_empty() =>
                {
                    "it deletes the source, and Ackid cannot tell its offsets from those of the subject's retry topics then"
                }
                Step::Publish(publish)
                    if !claims.main().takes_scripts() && (publish.calls.may_fail() || publish.after.is_some()) =>
                {
                    NO_FAILURES
                }
                Step::Release(release) if !claims.main().takes_scripts() && release.answer.answer() != Answer::Ok => {
                    NO_FAILURES
                }
                Step::Inject { fault: Fault::Downstream(fault), .. }
                    if !claims.main().is_tapped()
                        || *fault == DownstreamFault::Kill && !claims.has(Downstream::Postgres) =>
                {
                    "it faults a database or a store that the subject does not have"
                }
                Step::Publish(publish) if publish.feed() >= feeds => "it needs more sources than the subject has",
                Step::Inject { fault: Fault::Request(RequestFault { request, action, .. }), .. } => match request {
                    Request::Fetch if habits.is_pushed && !matches!(action, Action::HoldReply | Action::DropReply) => {
                        "it faults a pull, and the subject has a push consumer"
                    }
                    Request::Forward if service.names.retry.is_empty() => {
                        "it faults a write to a retry topic, and the subject has none"
                    }
                    Request::Commit if !claims.has(Downstream::Postgres) => {
                        "it faults a commit to PostgreSQL, and the subject has no [postgres]"
                    }
                    Request::Output if !claims.has(Downstream::Output) => {
                        "it faults a write to an output, and the subject has no [output]"
                    }
                    _ => return None,
                },
                _ => return None,
            })
        };
        self.steps.iter().enumerate().find_map(|(index, step)| Some((index, obstacle(index, step)?)))
    }

    /// Those of its clauses that can be judged on such a service.
    pub(crate) fn targets(&self, subject: &Subject) -> Vec<Clause> {
        let service = &subject.deployment;
        let claims = service.downstreams.claims();
        let has_meaning = |clause: &Clause| match clause {
            Clause::Context => !service.handler.batch,
            Clause::DurableState => !service.precreated_durable,
            Clause::InProcess | Clause::AckWait | Clause::MaxDeliver => service.names.retry.is_empty(),
            _ => true,
        };
        self.clauses.iter().copied().filter(|clause| has_meaning(clause) && claims.can_judge(*clause)).collect()
    }

    /// How many sources a subject with free names is given.
    pub(crate) fn fewest_sources(&self) -> usize {
        1 + usize::from(self.needs == Some(Need::Sources))
    }

    /// Why it is no part of this subject's suite, if that is for a trait which the subject lacks.
    pub(crate) fn unmet_need(&self, subject: &Subject) -> Option<String> {
        let lacks_tls = || (self.tls && subject.tls.is_none()).then(|| NO_TLS.to_owned());
        self.needs.and_then(|need| need.lacked_by(subject, self.broker)).or_else(lacks_tls)
    }

    /// The policy to run with, or the reason to skip.
    pub(crate) fn fit(&self, subject: &Subject) -> Result<Policy, String> {
        if self.reference_only && !subject.is_reference {
            return Err("it is asserted on the reference consumer only".to_owned());
        }
        if !subject.brokers.contains(&self.broker) {
            return Err(format!("the subject does not claim {}", self.broker));
        }
        if let Some(reason) = self.unmet_need(subject) {
            return Err(reason);
        }
        if self.instances > 1 && subject.habits(self.broker).is_exclusive {
            return Err(EXCLUSIVE.to_owned());
        }
        if !self.clauses.is_empty() && self.targets(subject).is_empty() {
            return Err(format!("{} cannot be judged on this kind of service", self.clauses[0]));
        }
        if self.login && subject.deployment.logins.is_absent(self.broker) {
            return Err("the subject takes no login".to_owned());
        }
        let waives = |clause: &Clause| subject.unsupported.contains(clause);
        if let Some(reason) = waived_away(&self.clauses, &self.policy, &subject.unsupported) {
            return Err(reason);
        }
        if let Some(wanted) = self.policy.group_protocol.filter(|&own| subject.habits(self.broker).refuses(own)) {
            return Err(format!("it needs the {wanted} group protocol, which the subject does not speak"));
        }
        if let Some((_, obstacle)) = self.obstacle(subject) {
            return Err(obstacle.to_owned());
        }
        self.accepts(&subject.policy)?;
        let policy = subject.policy.over(&self.policy);
        let (attempts, needed) = (policy.attempts(self.broker) as usize, self.attempts_needed());
        if attempts < needed.min(self.policy.attempts(self.broker) as usize) {
            return Err(format!("it needs {needed} attempts, and the subject's are fixed at {attempts}"));
        }
        let uses_them_up = |step: &Step| matches!(step, Step::Publish(publish) if publish.calls.entry(MOST_ATTEMPTS - 1, attempts as u32).reply == Reply::Retryable);
        if attempts > MOST_ATTEMPTS.max(self.policy.attempts(self.broker) as usize)
            && self.steps.iter().any(uses_them_up)
        {
            return Err(format!("it uses a message's attempts up, and the subject's {attempts} would take too long"));
        }
        // Without an order to keep, a message waits aside, unless it is retried from memory.
        let is_blocking = policy.is_ordered(self.broker) || waives(&Clause::AckWait);
        let delay = self.backoffs(&policy).saturating_sub(self.backoffs(&self.policy));
        if is_blocking && delay > LONGEST_DELAY && subject.deployment.names.retry.is_empty() {
            return Err(format!("its failed calls would spend {} s more in the subject's back-off", delay.as_secs()));
        }
        match self.stand_in(subject) {
            Some(other) => Err(format!("for this subject it is the same as {other}")),
            None => Ok(policy),
        }
    }

    /// The sum of the waits before all its retries.
    fn backoffs(&self, policy: &Policy) -> Duration {
        let attempts = policy.attempts(self.broker);
        let waits = self.steps.iter().filter_map(|step| {
            let Step::Publish(publish) = step else { return None };
            let fails =
                |nth: &u32| publish.calls.entry(*nth as usize - 1, attempts).reply.answer() == Answer::Retryable;
            Some((1..attempts).take_while(fails).map(|nth| policy.gap(nth)).sum::<Duration>() * publish.messages())
        });
        waits.sum()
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

/// Why the subject cannot run in a second group, if it cannot.
fn keeps_to_one_group(subject: &Subject) -> Option<&'static str> {
    let service = &subject.deployment;
    let reasons = [
        (service.names.group.is_some(), "it needs a second group, and the subject's is fixed"),
        (
            service.names.deliver_subject.is_some(),
            "it needs a second durable, and the subject's deliver subject is fixed",
        ),
        (
            !service.downstreams.claims().is_empty(),
            "it needs a second group, and what two groups leave behind cannot be told apart",
        ),
    ];
    reasons.into_iter().find_map(|(holds, reason)| holds.then_some(reason))
}
