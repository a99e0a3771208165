//! Turns a scenario file into one scenario per broker and variant.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use super::{
    definition::Scenario,
    need::Need,
    step::WrittenStep,
    turns::Turns,
    validate::{is_word, validate},
};
use crate::{
    input::{InputError, Source},
    model::{Broker, BrokerName, Clause, Expectation, Nodes, Policy, schema_of},
};

const FORMAT: u32 = 1;
const MAX_VARIANTS: usize = 32;
/// The variant whose id has no suffix.
const PLAIN_VARIANT: &str = "default";

#[derive(Deserialize)]
struct Versioned {
    format: Option<Spanned<u32>>,
}

/// What Ackid publishes, how the handler answers and what breaks.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Ackid scenario")]
pub(crate) struct File {
    #[serde(rename = "format")]
    #[schemars(range(max = FORMAT))]
    _format: Option<u32>,
    /// One sentence, for `ackid list`.
    about: String,
    #[schemars(with = "Option<Vec<BrokerName>>")]
    brokers: Option<Spanned<Vec<Broker>>>,
    /// The clauses that it must exercise in order to pass.
    #[serde(default)]
    clauses: Vec<Clause>,
    #[serde(default)]
    tags: Vec<Tag>,
    /// What a subject must have for this scenario to be part of its suite.
    needs: Option<Need>,
    /// How the name of the topic or stream begins.
    #[schemars(with = "Option<String>")]
    source: Option<Spanned<String>>,
    #[schemars(with = "Option<u8>", range(min = 1, max = 64))]
    partitions: Option<Spanned<i32>>,
    /// How many instances run before the first step, named `a`, `b` and so on.
    #[schemars(with = "Option<u8>", range(max = 26))]
    instances: Option<Spanned<u8>>,
    /// Whether the subject gets a user and a password.
    #[serde(default)]
    login: bool,
    /// Whether the subject connects with TLS.
    #[serde(default)]
    tls: bool,
    /// Whether it waits for the subject to notice a new topic or partition, and does not restart it instead.
    #[serde(default)]
    patient: bool,
    /// With 3, it runs only under `--nodes 3`.
    #[serde(default)]
    nodes: Nodes,
    #[serde(default)]
    policy: Policy,
    /// Keys of `policy` that a subject's fixed policy must match.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    exact: Vec<Spanned<String>>,
    /// Each is laid over `policy`, and makes a scenario of its own.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Policy>")]
    variants: BTreeMap<Spanned<String>, Policy>,
    #[schemars(with = "Vec<WrittenStep>")]
    steps: Vec<Spanned<toml::Table>>,
    /// By the name of the message.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Expectation>")]
    expect: BTreeMap<Spanned<String>, Expectation>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Tag {
    Slow,
    ReferenceOnly,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ScenarioError {
    /// The step at this index of the file's `steps` cannot work.
    #[error("{error}")]
    Step { index: usize, error: InputError },
    #[error(transparent)]
    Setting(#[from] InputError),
}

/// `name` is the scenario's `AREA/NAME`.
pub(crate) fn load(name: &str, source: &Source) -> Result<Vec<Scenario>, ScenarioError> {
    let Versioned { format } = source.parse()?;
    require(source, &format, |&format| format <= FORMAT, "this format is newer than this Ackid; upgrade Ackid")?;
    let file: File = source.parse_whole()?;
    file.check_settings(source)?;
    let steps = file.steps.iter().enumerate().map(|(index, table)| {
        WrittenStep::try_from(table.get_ref().clone()).map_err(|cause| file.refuse_step(source, index, cause))
    });
    let steps = steps.collect::<Result<Vec<_>, _>>()?;

    let mut variants: Vec<_> = file.variants.iter().map(|(name, policy)| (name.as_ref().as_str(), policy)).collect();
    if variants.is_empty() {
        variants.push((PLAIN_VARIANT, &file.policy));
    }
    let mut scenarios = Vec::new();
    for broker in Broker::ALL {
        let listed = file.brokers.as_ref().is_none_or(|brokers| brokers.as_ref().contains(&broker))
            && file.needs.is_none_or(|need| need.exists_on(broker));
        for &(variant, policy) in variants.iter().filter(|_| listed) {
            let policy = policy.over(&file.policy);
            if broker == Broker::Nats && (policy.is_loose(Broker::Kafka) || policy.group_protocol.is_some()) {
                continue;
            }
            let suffix = if variant == PLAIN_VARIANT { String::new() } else { format!("-{variant}") };
            scenarios.push(file.scenario(format!("{broker}/{name}"), &suffix, broker, policy, &steps, source)?);
        }
    }
    if scenarios.is_empty() {
        let byte = file.brokers.map_or(0, |brokers| brokers.span().start);
        return Err(source
            .invalid(byte, "this leaves no broker to run on; loose mode and group protocols need Kafka")
            .into());
    }
    Ok(scenarios)
}

impl File {
    fn refuse_step(&self, source: &Source, index: usize, cause: String) -> ScenarioError {
        ScenarioError::Step { index, error: source.invalid(self.steps[index].span().start, cause) }
    }

    fn check_settings(&self, source: &Source) -> Result<(), InputError> {
        const WORD: &str = "use 1 to 60 letters, digits, `-` or `_`";
        require(source, &self.partitions, |count| (1..=64).contains(count), "write from 1 to 64 partitions")?;
        require(source, &self.instances, |&count| count <= 26, "write at most 26 instances")?;
        require(source, &self.source, |name| is_word(name), WORD)?;
        require(source, self.variants.keys(), |name| is_word(name), WORD)?;
        require(source, self.variants.keys().skip(MAX_VARIANTS), |_| false, "write at most 32 variants")?;
        let keys = super::fit::settings(&Policy::default());
        require(
            source,
            &self.exact,
            |key| keys.contains_key(key),
            "`exact` lists keys of `policy`, such as \"attempts\"",
        )
    }

    fn scenario(
        &self,
        family: String,
        suffix: &str,
        broker: Broker,
        policy: Policy,
        steps: &[WrittenStep],
        source: &Source,
    ) -> Result<Scenario, ScenarioError> {
        let mut scenario = Scenario {
            id: format!("{family}{suffix}"),
            family,
            variants: Vec::new(),
            broker,
            about: self.about.clone(),
            clauses: self.clauses.iter().copied().filter(|&clause| binds(clause, broker, &policy)).collect(),
            slow: self.tags.contains(&Tag::Slow),
            reference_only: self.tags.contains(&Tag::ReferenceOnly),
            random: false,
            needs: self.needs,
            source: value(&self.source).unwrap_or_else(|| "orders".to_owned()),
            partitions: value(&self.partitions).filter(|_| broker == Broker::Kafka).unwrap_or(1),
            instances: value(&self.instances).unwrap_or(1),
            login: self.login || self.needs.and_then(Need::login).is_some(),
            tls: self.tls || self.needs == Some(Need::Certificate),
            patient: self.patient,
            repeat_for: None,
            nodes: self.nodes,
            policy,
            exact: self.exact.iter().map(|key| key.as_ref().clone()).collect(),
            steps: Vec::new(),
            expectations: BTreeMap::new(),
        };
        let own = steps.iter().enumerate().filter(|(_, written)| written.only.is_none_or(|only| only == broker));
        let (indices, steps): (Vec<_>, Vec<_>) = own.map(|(index, written)| (index, written.step.clone())).unzip();
        scenario.steps = steps;
        let published = validate(&scenario)
            .map_err(|(index, cause)| self.refuse_step(source, indices[index], format!("{cause} (on {broker})")))?;
        let turns = Turns::of(&scenario.steps);
        require(
            source,
            self.expect.keys(),
            |name| published.contains(&turns.names(name)[0]),
            "no step publishes this name",
        )?;
        for (name, expected) in &self.expect {
            scenario.expectations.extend(turns.names(name.as_ref()).into_iter().map(|name| (name, expected.clone())));
        }
        Ok(scenario)
    }
}

fn binds(clause: Clause, broker: Broker, policy: &Policy) -> bool {
    let strict_only =
        matches!(clause, Clause::NotEarly | Clause::StoredFirst | Clause::AfterExhaustion | Clause::DurableWrites);
    clause.applies_to(broker) && !(strict_only && policy.is_loose(broker))
}

fn value<T: Clone>(setting: &Option<Spanned<T>>) -> Option<T> {
    setting.as_ref().map(|setting| setting.as_ref().clone())
}

fn require<'a, T: 'a>(
    source: &Source,
    settings: impl IntoIterator<Item = &'a Spanned<T>>,
    holds: impl Fn(&T) -> bool,
    remedy: &str,
) -> Result<(), InputError> {
    let wrong = settings.into_iter().find(|setting| !holds(setting.as_ref()));
    wrong.map_or(Ok(()), |setting| Err(source.invalid(setting.span().start, remedy)))
}

/// The schema of a scenario file.
pub fn scenario_schema() -> String {
    schema_of::<File>()
}
