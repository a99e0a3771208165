//! Reads the subjects and bodies by which JetStream speaks over core NATS.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use crate::model::{AckPolicy, HOUR_MS, Inputs, Kept, Position, Timer, Weakness, Wire};

const NANOS_PER_MILLI: u64 = 1_000_000;

/// What a `$JS.ACK` subject says about a delivery.
#[derive(Debug, PartialEq)]
pub(super) struct Delivery {
    pub(super) position: Position,
    pub(super) count: u32,
}

impl Delivery {
    pub(super) fn of(ack_subject: &str, inputs: &Inputs) -> Option<Self> {
        let tokens: Vec<_> = ack_subject.strip_prefix("$JS.ACK.")?.split('.').collect();
        // The longer form starts with a domain and an account hash, and may grow at its end.
        let (&[stream, _, count, sequence, _, _, _] | &[_, _, stream, _, count, sequence, _, _, _, ..]) = &tokens[..]
        else {
            return None;
        };
        let position = Position { partition: 0, offset: sequence.parse().ok()? }.in_input(inputs.find(stream)?);
        Some(Self { position, count: count.parse().ok()? })
    }
}

#[derive(Debug, PartialEq)]
pub(super) enum Ack {
    Done,
    /// An ack and a pull in one.
    Next,
    Term,
    Nak(Duration),
    Progress,
}

impl Ack {
    /// `None` for a body that the server ignores.
    pub(super) fn of(body: &[u8]) -> Option<Self> {
        match body {
            b"" | b"+ACK" | b"+OK" => Some(Self::Done),
            b"+WPI" => Some(Self::Progress),
            _ if body.starts_with(b"+NXT") => Some(Self::Next),
            _ if body.starts_with(b"+TERM") => Some(Self::Term),
            _ => Some(Self::Nak(nak_delay(body.strip_prefix(b"-NAK")?.trim_ascii()).unwrap_or_default())),
        }
    }
}

/// The server takes a delay that it cannot read as none.
fn nak_delay(argument: &[u8]) -> Option<Duration> {
    if argument.starts_with(b"{") {
        serde_json::from_slice::<Value>(argument).ok()?["delay"].as_u64().map(Duration::from_nanos)
    } else {
        humantime::parse_duration(str::from_utf8(argument).ok()?).ok()
    }
}

#[derive(Debug, PartialEq)]
pub(super) enum Call {
    Pull,
    /// Its reply describes a consumer.
    Describe,
}

impl Call {
    /// The API call that a subject makes about a consumer of a source.
    pub(super) fn of(subject: &str, inputs: &Inputs) -> Option<Self> {
        let (call, stream) = match api_call(subject)?[..] {
            ["CONSUMER", "MSG", "NEXT", stream, _] => (Self::Pull, stream),
            ["CONSUMER", "CREATE" | "INFO", stream, ..] | ["CONSUMER", "DURABLE", "CREATE", stream, _] => {
                (Self::Describe, stream)
            }
            _ => return None,
        };
        inputs.find(stream).map(|_| call)
    }
}

#[derive(Deserialize)]
struct ConsumerInfo {
    name: String,
    config: ConsumerConfig,
}

#[derive(Deserialize)]
struct ConsumerConfig {
    ack_policy: AckPolicy,
    max_deliver: Option<i64>,
    #[serde(default)]
    ack_wait: u64,
    backoff: Option<Vec<u64>>,
    deliver_subject: Option<String>,
    deliver_group: Option<String>,
    #[serde(default)]
    mem_storage: bool,
    #[serde(default)]
    inactive_threshold: u64,
    /// 0 is as many as the stream has.
    #[serde(default)]
    num_replicas: usize,
}

/// What a reply says of a consumer and, if it pushes, where to.
pub(super) fn consumer(body: &[u8]) -> Option<(Vec<Wire>, Option<String>)> {
    let ConsumerInfo { name, config } = serde_json::from_slice(body).ok()?;
    let (max_deliver, ack_wait_ms) = (config.max_deliver.unwrap_or(-1), config.ack_wait / NANOS_PER_MILLI);
    let mut events = vec![Wire::Consumer { name, acks: config.ack_policy, max_deliver, ack_wait_ms }];
    let longest = config.backoff.into_iter().flatten().max();
    events.extend(longest.map(|nanos| Wire::Timer { timer: Timer::BackOff, ms: nanos / NANOS_PER_MILLI }));
    events.extend(config.deliver_subject.as_ref().map(|_| Wire::Pushed { is_shared: config.deliver_group.is_some() }));
    Some((events, config.deliver_subject))
}

/// How safely this durable is kept on a server of so many nodes, if the reply describes it.
pub(super) fn durability(body: &[u8], durable: &str, nodes: usize) -> Option<Wire> {
    let ConsumerInfo { name, config } = serde_json::from_slice(body).ok()?;
    let weaknesses = [
        (config.mem_storage, Weakness::InMemory),
        ((1..HOUR_MS * NANOS_PER_MILLI).contains(&config.inactive_threshold), Weakness::Expires),
        (config.num_replicas == 1 && nodes > 1, Weakness::OneNode),
    ];
    let weakness = weaknesses.into_iter().find_map(|(holds, weakness)| holds.then_some(weakness));
    (name == durable).then_some(Wire::Durability { of: Kept::Durable, weakness })
}

/// Whether the reply to a publish says that the stream had seen its `Nats-Msg-Id` before.
pub(super) fn is_duplicate(body: &[u8]) -> bool {
    serde_json::from_slice::<Value>(body).is_ok_and(|reply| reply["duplicate"] == true)
}

/// How long a pull may wait, if it says.
pub(super) fn expiry(pull: &[u8]) -> Option<Wire> {
    #[derive(Deserialize)]
    struct Pull {
        expires: u64,
    }
    let Pull { expires } = serde_json::from_slice(pull).ok()?;
    Some(Wire::Timer { timer: Timer::Fetch, ms: expires / NANOS_PER_MILLI })
}

/// Where the reply to a publish says that an input stored it.
pub(super) fn published_at(body: &[u8], inputs: &Inputs) -> Option<Position> {
    let reply: Value = serde_json::from_slice(body).ok()?;
    let offset = reply["seq"].as_i64().filter(|&sequence| sequence > 0)?;
    Some(Position { partition: 0, offset }.in_input(inputs.find(reply["stream"].as_str()?)?))
}

/// Why the reply to a publish does not confirm that a stream stored it.
pub(super) fn publish_refusal(body: &[u8]) -> Option<String> {
    let reply: Value = serde_json::from_slice(body).unwrap_or_default();
    match &reply["error"] {
        Value::Null if reply["stream"].is_string() => None,
        Value::Null => Some("the reply is not from a stream".to_owned()),
        error => Some(error["description"].as_str().map_or_else(|| error.to_string(), str::to_owned)),
    }
}

/// The tokens after `API`, with or without a domain before that.
pub(super) fn api_call(subject: &str) -> Option<Vec<&str>> {
    let tokens: Vec<_> = subject.strip_prefix("$JS.")?.split('.').collect();
    let (["API", call @ ..] | [_, "API", call @ ..]) = &tokens[..] else { return None };
    Some(call.to_vec())
}
