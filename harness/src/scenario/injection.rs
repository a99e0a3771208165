//! The `inject` and `tamper` steps: faults as a scenario file spells them.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::{
    Action, BrokerFault, ConnectionFault, DownstreamFault, Fault, LinkFault, NodeAction, NodeFault, OperatorFault,
    Request, RequestFault, Role,
};

const MAX_DELAY: Duration = Duration::from_secs(60);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Inject {
    inject: Kind,
    instance: Option<String>,
    #[serde(default, with = "humantime_serde")]
    #[schemars(with = "Option<String>")]
    delay: Option<Duration>,
    kilobytes_per_second: Option<u32>,
    node: Option<Node>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "write 1, 2, 3, \"leader\", \"dead-letter-leader\", \"coordinator\", \"consumer-leader\" or \"connected\""
)]
enum Node {
    Number(#[schemars(range(min = 1, max = 3))] u8),
    Role(Role),
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    Reset,
    Close,
    Refuse,
    ResetOnConnect,
    HalfOpen,
    Hold,
    UntrustedCertificate,
    WithdrawCertificate,
    Silence,
    Latency,
    Bandwidth,
    UploadBandwidth,
    ResetPeer,
    RevokePassword,
    Deny,
    DenyDeadLetter,
    KillBroker,
    KillNode,
    StopNode,
    CutOffNode,
    ResetDownstream,
    RefuseDownstream,
    HoldDownstream,
    KillDatabase,
    DeleteSource,
    ResetOffsets,
    DeleteDurable,
}

impl Inject {
    pub(super) fn aimed_fault(self) -> Result<(Fault, Option<String>), String> {
        let delay = delay_if(self.inject == Kind::Latency, self.delay, "latency")?;
        if matches!(self.inject, Kind::Bandwidth | Kind::UploadBandwidth) != self.kilobytes_per_second.is_some() {
            return Err("`kilobytes_per_second` and \"bandwidth\" go together: write both or neither".to_owned());
        }
        let on_node = |action| match self.node {
            Some(Node::Role(role)) => Ok(Fault::Node(NodeFault { action, role: Some(role), node: None })),
            Some(Node::Number(node @ 1..=3)) => Ok(Fault::Node(NodeFault { action, role: None, node: Some(node) })),
            _ => Err("say which `node`: a number from 1 to 3, or a role such as \"leader\""),
        };
        let fault = match self.inject {
            Kind::Reset => Fault::Connection(ConnectionFault::Reset),
            Kind::Close => Fault::Connection(ConnectionFault::Close),
            Kind::Refuse => Fault::Connection(ConnectionFault::Refuse),
            Kind::ResetOnConnect => Fault::Connection(ConnectionFault::ResetOnConnect),
            Kind::HalfOpen => Fault::Connection(ConnectionFault::HalfOpen),
            Kind::Hold => Fault::Connection(ConnectionFault::Hold),
            Kind::UntrustedCertificate => Fault::Connection(ConnectionFault::UntrustedCertificate),
            Kind::WithdrawCertificate => Fault::Connection(ConnectionFault::WithdrawCertificate),
            Kind::Silence => Fault::Link(LinkFault::Silence),
            Kind::Latency => Fault::Link(LinkFault::Latency(delay)),
            Kind::Bandwidth => Fault::Link(LinkFault::Bandwidth(self.kilobytes_per_second.unwrap_or_default())),
            Kind::UploadBandwidth => {
                Fault::Link(LinkFault::UploadBandwidth(self.kilobytes_per_second.unwrap_or_default()))
            }
            Kind::ResetPeer => Fault::Link(LinkFault::ResetPeer),
            Kind::RevokePassword => Fault::Broker(BrokerFault::RevokePassword),
            Kind::Deny => Fault::Broker(BrokerFault::Deny),
            Kind::DenyDeadLetter => Fault::Broker(BrokerFault::DenyDeadLetter),
            Kind::KillBroker => Fault::Broker(BrokerFault::KillBroker),
            Kind::ResetDownstream => Fault::Downstream(DownstreamFault::Reset),
            Kind::RefuseDownstream => Fault::Downstream(DownstreamFault::Refuse),
            Kind::HoldDownstream => Fault::Downstream(DownstreamFault::Hold),
            Kind::KillDatabase => Fault::Downstream(DownstreamFault::Kill),
            Kind::DeleteSource => Fault::Operator(OperatorFault::DeleteSource),
            Kind::ResetOffsets => Fault::Operator(OperatorFault::ResetOffsets),
            Kind::DeleteDurable => Fault::Operator(OperatorFault::DeleteDurable),
            Kind::KillNode => on_node(NodeAction::Kill)?,
            Kind::StopNode => on_node(NodeAction::Stop)?,
            Kind::CutOffNode => on_node(NodeAction::CutOff)?,
        };
        if self.node.is_some() && !matches!(fault, Fault::Node(_)) {
            return Err("this fault hits every node: leave `node` out".to_owned());
        }
        if self.instance.is_some() && !matches!(fault, Fault::Connection(_)) {
            return Err("this fault hits every instance: leave `instance` out".to_owned());
        }
        Ok((fault, self.instance))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Tamper {
    tamper: Request,
    action: Verb,
    error: Option<KafkaError>,
    #[serde(default, with = "humantime_serde")]
    #[schemars(with = "Option<String>")]
    delay: Option<Duration>,
    times: Option<std::num::NonZeroU32>,
    instance: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Verb {
    Hold,
    HoldReply,
    Drop,
    DropReply,
    Reset,
    Refuse,
    Throttle,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum KafkaError {
    UnknownServerError = -1,
    NotLeaderOrFollower = 6,
    CoordinatorLoadInProgress = 14,
    CoordinatorNotAvailable = 15,
    NotCoordinator = 16,
    NotEnoughReplicas = 19,
    IllegalGeneration = 22,
    UnknownMemberId = 25,
    RebalanceInProgress = 27,
    TopicAuthorizationFailed = 29,
    UnsupportedSaslMechanism = 33,
    ProducerFenced = 90,
}

impl Tamper {
    pub(super) fn aimed_fault(self) -> Result<(Fault, Option<String>), String> {
        let delay = delay_if(self.action == Verb::Throttle, self.delay, "throttle")?;
        if self.error.is_some() && self.action != Verb::Refuse {
            return Err("`error` goes with the action \"refuse\" only".to_owned());
        }
        if self.tamper == Request::Handshake && self.action != Verb::Reset {
            return Err("the only action on a handshake is \"reset\"".to_owned());
        }
        if self.tamper == Request::Commit && (self.action == Verb::Throttle || self.error.is_some()) {
            return Err("PostgreSQL's commit takes no throttle, and a refusal no `error`".to_owned());
        }
        let action = match self.action {
            Verb::Hold => Action::Hold,
            Verb::HoldReply => Action::HoldReply,
            Verb::Drop => Action::Drop,
            Verb::DropReply => Action::DropReply,
            Verb::Reset => Action::Reset,
            Verb::Refuse => Action::Refuse { code: self.error.unwrap_or(KafkaError::UnknownServerError) as i16 },
            Verb::Throttle => Action::Throttle { milliseconds: delay.as_millis() as i32 },
        };
        let fault = RequestFault { request: self.tamper, action, times: self.times.map(u32::from) };
        Ok((Fault::Request(fault), self.instance))
    }
}

fn delay_if(needed: bool, delay: Option<Duration>, owner: &str) -> Result<Duration, String> {
    match delay {
        Some(delay) if delay > MAX_DELAY => Err("`delay` may be 60s at most".to_owned()),
        _ if needed == delay.is_some() => Ok(delay.unwrap_or_default()),
        _ => Err(format!("`delay` and {owner:?} go together: write both or neither")),
    }
}
