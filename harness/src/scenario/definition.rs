//! One scenario, as the runner plays it.

use std::{collections::BTreeMap, time::Duration};

use super::{
    need::Need,
    step::{Await, Awaited, Step},
    turns::Turns,
};
use crate::{
    model::{Broker, Clause, ConnectionFault, DownstreamFault, Expectation, Fault, LoginMethod, Nodes, Policy},
    subject::Subject,
};

/// One scenario, for one broker and one policy.
#[derive(Clone, Debug)]
pub(crate) struct Scenario {
    pub(crate) id: String,
    /// The id without its variant.
    pub(crate) family: String,
    /// The other variants that the same run takes up.
    pub(crate) variants: Vec<Self>,
    pub(crate) broker: Broker,
    pub(crate) about: String,
    /// The clauses that it must exercise in order to pass.
    pub(crate) clauses: Vec<Clause>,
    pub(crate) slow: bool,
    pub(crate) reference_only: bool,
    /// It was drawn at random, so one of its faults may well find nothing to hit.
    pub(crate) random: bool,
    pub(crate) needs: Option<Need>,
    pub(crate) source: String,
    pub(crate) partitions: i32,
    pub(crate) instances: u8,
    pub(crate) login: bool,
    pub(crate) tls: bool,
    /// It waits for the subject to notice a new topic or partition, and does not restart it instead.
    pub(crate) patient: bool,
    /// The turns of its `repeat` are spread over this time, and none begins after it.
    pub(crate) repeat_for: Option<Duration>,
    /// The fewest that it can run on.
    pub(crate) nodes: Nodes,
    pub(crate) policy: Policy,
    /// Policy keys that a subject's fixed policy may not change.
    pub(crate) exact: Vec<String>,
    pub(crate) steps: Vec<Step>,
    pub(crate) expectations: BTreeMap<String, Expectation>,
}

impl Scenario {
    /// The instances that start by themselves are `a`, `b` and so on.
    pub(crate) fn first_instances(&self) -> impl Iterator<Item = String> + use<> {
        ('a'..='z').take(self.instances.into()).map(String::from)
    }

    /// How the subject logs in here, if it does.
    pub(crate) fn login_of(&self, subject: &Subject) -> Option<LoginMethod> {
        let own = subject.deployment.logins.method(self.broker);
        own.or(self.needs.and_then(Need::login)).or(self.login.then_some(LoginMethod::Password))
    }

    pub(crate) fn kills_broker(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Inject { fault, .. } if fault.stops_a_server()))
    }

    pub(crate) fn kills_database(&self) -> bool {
        self.steps
            .iter()
            .any(|step| matches!(step, Step::Inject { fault: Fault::Downstream(DownstreamFault::Kill), .. }))
    }

    /// How many messages its steps publish.
    pub(crate) fn messages(&self) -> u32 {
        Turns::of(&self.steps).messages()
    }

    /// A rough guess, good enough to start the longest scenarios first.
    pub(crate) fn expected_seconds(&self) -> u32 {
        let waits = Turns::of(&self.steps).sum(|step| match step {
            Step::Watch(window) => window.length(&self.policy).as_secs(),
            Step::Signal { .. } | Step::Grow(_) => 5,
            Step::Await(Await { what: Awaited::Halt, .. }) => 30,
            Step::Inject { fault: Fault::Connection(ConnectionFault::HalfOpen), .. } => 15,
            Step::Inject { .. } => 3,
            Step::Publish(publish) => {
                let calls = publish.calls.entry(0, 1).delay * publish.copies();
                (publish.bytes() >> 24) + calls.as_secs() + u64::from(publish.copies() / 200)
            }
            _ => 0,
        });
        let retries = self.policy.gap(self.policy.attempts(self.broker)).as_secs();
        let seconds = waits + retries + u64::from(self.instances) + 30 * u64::from(self.kills_broker());
        u32::try_from(seconds).unwrap_or(u32::MAX)
    }
}
