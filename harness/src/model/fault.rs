//! The faults a scenario can inject, grouped by the component that carries them out.

use std::{fmt, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Fault {
    Connection(ConnectionFault),
    Request(RequestFault),
    Link(LinkFault),
    Broker(BrokerFault),
    Node(NodeFault),
    Downstream(DownstreamFault),
    Operator(OperatorFault),
}

impl Fault {
    /// A server process ends.
    pub(crate) fn stops_a_server(&self) -> bool {
        matches!(self, Self::Broker(BrokerFault::KillBroker)) || self.stops_a_node()
    }

    /// It can make an attempt fail that Ackid does not see.
    pub(crate) fn is_on_the_downstream(&self) -> bool {
        matches!(self, Self::Downstream(_) | Self::Request(RequestFault { request: Request::Commit, .. }))
    }

    pub(crate) fn stops_a_node(&self) -> bool {
        matches!(self, Self::Node(fault) if fault.action != NodeAction::CutOff)
    }

    /// It stays until it is healed; the others act once.
    pub(crate) fn is_lasting(&self) -> bool {
        match self {
            Self::Connection(fault) => fault.is_lasting(),
            Self::Downstream(fault) => *fault != DownstreamFault::Reset,
            Self::Operator(fault) => *fault == OperatorFault::DeleteSource,
            _ => true,
        }
    }

    /// Its name, without its parameters.
    pub(crate) fn kind(&self) -> String {
        match self {
            Self::Connection(kind) => kind.to_string(),
            Self::Request(fault) => format!("{} {}", fault.action, fault.request),
            Self::Link(kind) => kind.to_string(),
            Self::Broker(kind) => kind.to_string(),
            Self::Downstream(kind) => kind.to_string(),
            Self::Operator(kind) => kind.to_string(),
            Self::Node(fault) => format!("{}-node", fault.action),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parameters = match self {
            Self::Link(LinkFault::Latency(delay)) => format!(" {delay:?}"),
            Self::Link(LinkFault::Bandwidth(rate) | LinkFault::UploadBandwidth(rate)) => format!(" {rate} kB/s"),
            Self::Node(NodeFault { role, node, .. }) => {
                format!(" {}{}", node.unwrap_or_default(), role.map(|role| format!(" ({role})")).unwrap_or_default())
            }
            _ => String::new(),
        };
        write!(formatter, "{}{parameters}", self.kind())
    }
}

/// What the tap does to whole connections.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum ConnectionFault {
    /// Live connections get an RST, once.
    Reset,
    /// Live connections get a FIN, once.
    Close,
    /// Live connections get an RST, and new ones are refused until healed.
    Refuse,
    /// Live connections get an RST, and so does each new one once accepted. Unlike refusals, these can be counted.
    ResetOnConnect,
    /// Live connections swallow bytes both ways for good, while new ones work. The broker's side stays open.
    HalfOpen,
    /// Bytes wait, on old and new connections, and flow again when healed.
    Hold,
    /// Live connections get an RST, and new ones a certificate from an issuer that the subject does not know.
    UntrustedCertificate,
    /// Live connections get an RST, and on new ones the subject's own certificate is refused as revoked.
    WithdrawCertificate,
}

impl ConnectionFault {
    /// It makes TLS handshakes fail.
    pub(crate) fn is_about_certificates(self) -> bool {
        matches!(self, Self::UntrustedCertificate | Self::WithdrawCertificate)
    }

    pub(crate) fn is_lasting(self) -> bool {
        !matches!(self, Self::Reset | Self::Close | Self::HalfOpen)
    }
}

/// What the tap does to chosen requests or their replies.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RequestFault {
    pub(crate) request: Request,
    pub(crate) action: Action,
    /// How many requests it hits; `None` is all of them until healed.
    pub(crate) times: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Request {
    /// TLS's ClientHello.
    Handshake,
    /// Kafka's SaslHandshake; NATS's CONNECT.
    Login,
    /// Kafka's SaslAuthenticate.
    Credentials,
    /// Kafka's Fetch; a NATS pull.
    Fetch,
    /// Kafka's OffsetCommit or TxnOffsetCommit; a NATS ack or term.
    Settlement,
    /// A write to the dead-letter destination.
    DeadLetter,
    /// A write to a retry topic.
    Forward,
    /// A write to the output.
    Output,
    /// Kafka's EndTxn, where it commits.
    TransactionEnd,
    /// The commit of a PostgreSQL transaction that has written a message's row.
    Commit,
    /// Kafka's OffsetFetch.
    OffsetLookup,
    /// Kafka's Heartbeat or ConsumerGroupHeartbeat.
    Heartbeat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Action {
    /// The request waits until healed, and is discarded if its connection ends first.
    Hold,
    /// The broker acts on the request, and its reply waits until healed.
    HoldReply,
    /// The broker never sees the request. Kafka answers in order, so there the connection is reset too.
    Drop,
    /// The broker acts on the request and its reply is lost. On Kafka the connection is reset too.
    DropReply,
    /// The connection is reset in place of forwarding the request.
    Reset,
    /// The broker never sees the request, and the tap answers with an error. NATS has one error and ignores the code.
    Refuse { code: i16 },
    /// Kafka: the real reply asks the client to pause this long.
    Throttle { milliseconds: i32 },
}

/// What Toxiproxy does to the bytes between the tap and the broker, until healed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum LinkFault {
    /// Bytes are discarded both ways. Healing closes the connections.
    Silence,
    /// Bytes are delayed this long in each direction.
    Latency(#[serde(with = "humantime_serde")] Duration),
    /// Kilobytes a second, from the broker.
    Bandwidth(u32),
    /// Kilobytes a second, to the broker.
    UploadBandwidth(u32),
    /// Connections are cut as soon as they carry data.
    ResetPeer,
}

/// What is done to the broker itself, until healed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum BrokerFault {
    /// The subject's password changes. Kafka leaves live connections alone.
    RevokePassword,
    /// The subject may log in, but may neither read the source nor settle.
    Deny,
    /// The subject may not write to the dead-letter destination.
    DenyDeadLetter,
    /// The broker is killed. Healing starts it again with its data.
    KillBroker,
}

/// What an operator does to the source or the group. Nothing more is asked for what was published before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum OperatorFault {
    /// The topic or stream is deleted. Healing creates it again, empty.
    DeleteSource,
    /// Kafka: the group's commits are set back to the start of the log, once.
    ResetOffsets,
    /// NATS: the durable is deleted, once.
    DeleteDurable,
}

/// What is done to the subject's database or store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum DownstreamFault {
    #[strum(to_string = "reset-downstream")]
    Reset,
    #[strum(to_string = "refuse-downstream")]
    Refuse,
    #[strum(to_string = "hold-downstream")]
    Hold,
    /// PostgreSQL is killed. Healing starts it again with its data.
    #[strum(to_string = "kill-database")]
    Kill,
}

/// What is done to one node of a cluster, until healed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct NodeFault {
    pub(crate) action: NodeAction,
    pub(crate) role: Option<Role>,
    /// From 1. With a role, it is filled in when the fault begins.
    pub(crate) node: Option<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum NodeAction {
    /// SIGKILL.
    Kill,
    /// SIGTERM.
    Stop,
    /// Bytes between the subject and the node are discarded. The other nodes still reach it.
    CutOff,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Role {
    /// Kafka: of partition 0. NATS: of the stream.
    Leader,
    DeadLetterLeader,
    /// Kafka: of the group.
    Coordinator,
    /// NATS: of the durable.
    ConsumerLeader,
    /// The node that the subject last opened a connection to.
    Connected,
}
