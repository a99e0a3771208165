//! A schedule is a scenario file in parts. It is always run from its text, so the file that is saved is what ran.

use std::fmt;

use toml::Value;

use crate::{
    input::Source,
    model::{Broker, Clause},
    scenario::{self, Scenario, ScenarioError, Step},
    subject::Subject,
};

/// Keys and values in the order in which they are written, which for a step begins with its verb.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Table(pub(super) Vec<(&'static str, Value)>);

macro_rules! table {
    ($($key:tt = $value:expr),* $(,)?) => {
        $crate::explore::schedule::Table(vec![$((stringify!($key), toml::Value::from($value))),*])
    };
}
pub(super) use table;

impl Table {
    pub(super) fn get(&self, key: &str) -> Option<&Value> {
        self.0.iter().find(|(own, _)| *own == key).map(|(_, value)| value)
    }

    pub(super) fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    /// With the keys of `more` added, or replaced.
    pub(super) fn and(mut self, more: Self) -> Self {
        self.0.retain(|(key, _)| more.get(key).is_none());
        self.0.extend(more.0);
        self
    }
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs: Vec<_> = self.0.iter().map(|(key, value)| format!("{key} = {value}")).collect();
        write!(formatter, "{{ {} }}", pairs.join(", "))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Schedule {
    pub(crate) broker: Broker,
    pub(super) settings: Table,
    pub(super) policy: Table,
    pub(super) steps: Vec<Table>,
}

impl Schedule {
    pub(crate) fn step_count(&self) -> usize {
        self.steps.len()
    }

    pub(crate) fn text(&self, about: &str) -> String {
        let mut text = format!("format = 1\nabout = {}\nbrokers = [\"{}\"]\n", Value::from(about), self.broker);
        text.extend(self.settings.0.iter().map(|(key, value)| format!("{key} = {value}\n")));
        if !self.policy.0.is_empty() {
            text += &format!("policy = {}\n", self.policy);
        }
        text += "steps = [\n";
        text.extend(self.steps.iter().map(|step| format!("  {step},\n")));
        text + "]\n"
    }

    /// `name` is the scenario's `AREA/NAME`.
    pub(crate) fn scenario(&self, name: &str) -> Result<Scenario, ScenarioError> {
        let source = Source { file: name.to_owned(), text: self.text("") };
        Ok(scenario::load(name, &source)?.swap_remove(0))
    }

    /// Takes out the steps that cannot work or have nothing to act on, and gives the former indices of the rest.
    ///
    /// So neither the generator nor the shrinker has to know which steps depend on which.
    pub(super) fn prune(&mut self, subject: &Subject) -> Vec<usize> {
        let mut kept: Vec<_> = (0..self.steps.len()).collect();
        while let Some(index) = self.idle_step().or_else(|| self.refused_step(subject)) {
            self.steps.remove(index);
            kept.remove(index);
        }
        kept
    }

    fn refused_step(&self, subject: &Subject) -> Option<usize> {
        match self.scenario("explore/draft") {
            Ok(scenario) => scenario.obstacle(subject).map(|(index, _)| index).or(nameless_step(&scenario, subject)),
            Err(ScenarioError::Step { index, .. }) => Some(index),
            Err(ScenarioError::Setting(_)) => None,
        }
    }

    fn idle_step(&self) -> Option<usize> {
        self.steps.iter().enumerate().position(|(index, step)| {
            let earlier = || self.steps[..index].iter().rev();
            if step.get("heal").is_some() || step.text("await") == Some("fault") {
                let mut unhealed = earlier().take_while(|other| other.text("heal") != Some("all"));
                !unhealed.any(|other| other.get("inject").or(other.get("tamper")).is_some())
            } else if let Some(name) = step.get("release") {
                let calls = earlier().find(|other| other.get("publish") == Some(name)).and_then(|own| own.get("calls"));
                calls.is_none_or(|calls| !calls.to_string().contains("hold"))
            } else if step.text("await") == Some("exit") {
                let mut this_run = earlier().take_while(|other| other.get("start") != step.get("of"));
                !this_run.any(|other| other.get("terminate") == step.get("of"))
            } else {
                false
            }
        })
    }
}

/// A subject that forwards no headers cannot say which of two messages with no id in their body it means.
fn nameless_step(scenario: &Scenario, subject: &Subject) -> Option<usize> {
    let mut nameless = 0;
    let second = scenario.steps.iter().position(|step| {
        if let Step::Publish(publish) = step
            && publish.body.lacks_id()
        {
            nameless += publish.copies();
        }
        nameless > 1
    });
    second.filter(|_| subject.unsupported.contains(&Clause::Context))
}
