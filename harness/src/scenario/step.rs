//! The steps of a scenario, each an inline table that starts with its verb.

use std::{borrow::Cow, time::Duration};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, de::DeserializeOwned};

use super::{
    injection::{Inject, Tamper},
    message::Publish,
    script::Reply,
};
use crate::model::{Broker, BrokerName, Count, CountText, Fault, Policy, Signal};

const VERBS: &str = "publish, await, release, watch, start, kill, terminate, pause, resume, inject, tamper, heal, grow, truncate, compact, repeat";
const MAX_WINDOW: Duration = Duration::from_secs(600);
/// Covers the delay between a lease's end and its effect.
const LEASE_MARGIN: Duration = Duration::from_millis(700);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Step {
    Publish(Box<Publish>),
    Await(Await),
    Release(Release),
    Watch(Window),
    Start(Start),
    Signal {
        instance: String,
        signal: Signal,
    },
    Inject {
        fault: Fault,
        instance: Option<String>,
    },
    Heal(Healing),
    Grow(i32),
    Truncate,
    Compact,
    /// The steps after it are played this many times.
    Repeat(u32),
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Await {
    #[serde(rename = "await")]
    pub(crate) what: Awaited,
    /// A message's name; for `exit`, an instance's. Left out, it means all messages.
    pub(crate) of: Option<String>,
    #[schemars(with = "Option<CountText>")]
    pub(crate) count: Option<Count>,
    pub(crate) text: Option<String>,
    /// Go on after this long, even if it has not happened.
    #[schemars(with = "Option<String>")]
    pub(crate) within: Option<Window>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Awaited {
    Call,
    Answer,
    UsedUp,
    Forwarded,
    Resolved,
    Settled,
    Fault,
    Balanced,
    AtWork,
    FetchIdle,
    Exit,
    Halt,
    Output,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Release {
    #[serde(rename = "release")]
    pub(crate) name: String,
    #[serde(default)]
    pub(crate) answer: Reply,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Start {
    #[serde(rename = "start")]
    pub(crate) instance: String,
    pub(crate) wrong_password: bool,
    /// Put an address at which nothing listens before the real ones.
    pub(crate) dead_address: bool,
    /// Give each address twice, to learn whether the subject takes a list at all.
    #[serde(skip)]
    pub(crate) doubled_addresses: bool,
    /// Consume as another group or durable, with this suffix.
    pub(crate) group: Option<String>,
    pub(crate) attempts: Option<std::num::NonZeroU16>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Healing {
    All,
    /// Only what `tamper` began.
    Requests,
}

/// A time in which only watching is done: to prove silence, or to let an outage or a lease run.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) enum Window {
    Fixed(Duration),
    AckWait,
    SessionTimeout,
    IoTimeout,
}

impl Window {
    pub(crate) fn length(self, policy: &Policy) -> Duration {
        match self {
            Self::Fixed(length) => length,
            Self::AckWait => policy.ack_wait() + LEASE_MARGIN,
            Self::SessionTimeout => policy.session_timeout() + LEASE_MARGIN,
            Self::IoTimeout => policy.io_timeout() + LEASE_MARGIN,
        }
    }
}

impl TryFrom<String> for Window {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match (text.as_str(), humantime::parse_duration(&text)) {
            ("ack-wait", _) => Ok(Self::AckWait),
            ("session-timeout", _) => Ok(Self::SessionTimeout),
            ("io-timeout", _) => Ok(Self::IoTimeout),
            (_, Ok(length)) if length <= MAX_WINDOW => Ok(Self::Fixed(length)),
            _ => Err(format!(
                "cannot wait for {text:?}: write a time up to \"10m\", \"ack-wait\", \"session-timeout\" or \"io-timeout\""
            )),
        }
    }
}

/// A step as it stands in a file, where `only` keeps it to one broker.
#[derive(Clone, Debug)]
pub(super) struct WrittenStep {
    pub(super) only: Option<Broker>,
    pub(super) step: Step,
}

impl TryFrom<toml::Table> for WrittenStep {
    type Error = String;

    fn try_from(mut table: toml::Table) -> Result<Self, String> {
        let only = table.remove("only").map(convert).transpose()?;
        let Some(verb) = VERBS.split(", ").find(|verb| table.contains_key(*verb)) else {
            let keys: Vec<_> = table.keys().collect();
            return Err(format!("a step needs one of {VERBS}; this one has {keys:?}"));
        };
        let signal = |table, signal| alone(table, verb).map(|instance| Step::Signal { instance, signal });
        let step = match verb {
            "publish" => Step::Publish(convert(table)?),
            "await" => Step::Await(convert(table)?),
            "release" => Step::Release(convert(table)?),
            "start" => Step::Start(convert(table)?),
            "inject" => inject(convert::<Inject>(table)?.aimed_fault()?),
            "tamper" => inject(convert::<Tamper>(table)?.aimed_fault()?),
            "watch" => Step::Watch(alone(table, verb)?),
            "grow" => Step::Grow(alone(table, verb)?),
            "kill" => signal(table, Signal::Kill)?,
            "terminate" => signal(table, Signal::Terminate)?,
            "pause" => signal(table, Signal::Pause)?,
            "resume" => signal(table, Signal::Resume)?,
            "heal" => Step::Heal(alone(table, verb)?),
            "repeat" => Step::Repeat(alone(table, verb)?),
            "compact" => alone(table, verb).map(|All::All| Step::Compact)?,
            _ => alone(table, verb).map(|All::All| Step::Truncate)?,
        };
        Ok(Self { only, step })
    }
}

impl JsonSchema for WrittenStep {
    fn schema_name() -> Cow<'static, str> {
        "Step".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let only = generator.subschema_for::<BrokerName>();
        let forms = VERBS.split(", ").map(|verb| {
            let alone = |value: Schema| json_schema!({ "properties": { verb: value }, "additionalProperties": false });
            let mut form = match verb {
                "publish" => Publish::json_schema(generator),
                "await" => Await::json_schema(generator),
                "release" => Release::json_schema(generator),
                "start" => Start::json_schema(generator),
                "inject" => Inject::json_schema(generator),
                "tamper" => Tamper::json_schema(generator),
                "grow" | "repeat" => alone(json_schema!({ "type": "integer" })),
                "heal" => alone(json_schema!({ "enum": ["all", "requests"] })),
                "truncate" | "compact" => alone(json_schema!({ "const": "all" })),
                _ => alone(json_schema!({ "type": "string" })),
            }
            .to_value();
            form["properties"]["only"] = only.clone().to_value();
            form["allOf"] = serde_json::json!([{ "required": [verb] }]);
            form
        });
        json_schema!({ "type": "object", "anyOf": forms.collect::<Vec<_>>() })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum All {
    All,
}

fn convert<T: DeserializeOwned>(value: impl Into<toml::Value>) -> Result<T, String> {
    value.into().try_into().map_err(|error| error.to_string().trim_end().replace('\n', " "))
}

/// The value of a verb that takes no other keys.
fn alone<T: DeserializeOwned>(table: toml::Table, verb: &str) -> Result<T, String> {
    match table.keys().find(|key| *key != verb) {
        Some(other) => Err(format!("unknown field `{other}`: `{verb}` takes no other")),
        None => convert(table[verb].clone()),
    }
}

fn inject((fault, instance): (Fault, Option<String>)) -> Step {
    Step::Inject { fault, instance }
}
