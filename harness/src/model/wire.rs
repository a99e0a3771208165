//! What the tap records of a subject's connections.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    content::{Content, MessageId},
    durability::{Kept, Weakness},
    ids::Position,
    library::Library,
    policy::GroupProtocol,
};

/// What a subject sends is recorded on arrival at the tap, before any fault acts on it.
/// What the broker sends is recorded just before it is passed on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "wire", rename_all = "kebab-case")]
pub(crate) enum Wire {
    Connected {
        node: i32,
    },
    Disconnected {
        by: Closer,
    },
    /// The first library that the process named, of those that Ackid knows.
    Client {
        library: Library,
    },
    /// TLS's ClientHello; Kafka's SaslHandshake; NATS's CONNECT.
    LoginStarted,
    LoginAccepted,
    /// The broker rejected the credentials or the mechanism, or the tap showed an untrusted certificate.
    LoginRejected,
    /// The broker denied authorization.
    Denied,
    /// Kafka: JoinGroup, LeaveGroup or their like in the consumer protocol. The assignment no longer stands.
    Unassigned,
    /// Kafka: the process's whole share of the inputs, from SyncGroup or ConsumerGroupHeartbeat.
    Assigned {
        /// The member epoch, in the consumer protocol.
        generation: i32,
        partitions: Vec<i32>,
        protocol: GroupProtocol,
    },
    /// Kafka: a Fetch of the source. Left out while it repeats the process's last one and nothing was delivered between.
    Fetched {
        from: Position,
    },
    /// NATS: the first pull on a connection, or a subscription to a push consumer's deliveries.
    Listening,
    /// NATS: the server described a consumer of the source, and the description differs from the process's last.
    Consumer {
        name: String,
        acks: AckPolicy,
        max_deliver: i64,
        ack_wait_ms: u64,
    },
    /// A request or a durable's settings show a timer, longer than any of its kind that the process has shown.
    Timer {
        timer: Timer,
        ms: u64,
    },
    /// Messages of the source, from `first` to the offset `last` in the same partition, both included.
    Delivered {
        first: Position,
        last: i64,
        /// NATS: the server's delivery count. Kafka: 0.
        count: u32,
        /// Kafka: when the Fetch was sent. NATS: when the connection was opened.
        #[serde(rename = "requested_us", with = "super::microseconds")]
        requested: Duration,
    },
    /// One partition of a commit for the process's group, where the offset is the next to read; or an ack or a term.
    SettlementSent {
        request: u64,
        position: Position,
        kind: SettlementKind,
    },
    /// NATS: a negative ack.
    Nak {
        #[serde(default, skip_serializing_if = "is_first")]
        partition: i32,
        offset: i64,
        delay_ms: u64,
    },
    /// NATS: an in-progress ack.
    InProgress {
        #[serde(default, skip_serializing_if = "is_first")]
        partition: i32,
        offset: i64,
    },
    /// One record on its way to the dead-letter destination.
    DeadLetterSent {
        request: u64,
        content: Content,
        /// The write asks for no more than one node to have it.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        unreplicated: bool,
    },
    /// NATS: the stream took this write for a second copy by its `Nats-Msg-Id`, and confirms it without storing it.
    Deduplicated {
        request: u64,
    },
    /// How safely the process has the broker keep something. Each choice is recorded once.
    Durability {
        of: Kept,
        weakness: Option<Weakness>,
    },
    /// One record on its way to a retry topic.
    ForwardSent {
        request: u64,
        content: Content,
    },
    /// Where the broker put that record.
    ForwardPlaced {
        request: u64,
        position: Position,
    },
    /// One record on its way to the output.
    OutputSent {
        request: u64,
        /// Those that it names.
        messages: Vec<MessageId>,
        /// It asks for no answer, as with `acks=0` or a plain NATS publish.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        blind: bool,
    },
    /// Bytes on their way to the store name these messages.
    StoreSent {
        request: u64,
        messages: Vec<MessageId>,
    },
    /// The scenario's script keeps this write back.
    Held {
        request: u64,
    },
    /// It is kept no longer: it went on, or its connection ended.
    Released {
        request: u64,
    },
    /// Kafka: this settlement or write is part of the open transaction of that transactional id.
    Enlisted {
        request: u64,
        transaction: String,
    },
    /// Kafka: an EndTxn.
    TransactionEnding {
        request: u64,
        transaction: String,
        commits: bool,
    },
    /// Kafka: an InitProducerId, which aborts what the transactional id has left open.
    TransactionsReset {
        transaction: String,
    },
    /// Kafka: the process joins or leaves a further group, as some do to read retry topics.
    Regrouped,
    /// NATS: the durable pushes its messages, to one subscriber or to a queue group.
    Pushed {
        is_shared: bool,
    },
    /// The subject used a name. Recorded only in a survey.
    Named {
        usage: Usage,
        name: String,
        /// What it wrote there, if that was a message of the survey.
        message: Option<MessageId>,
    },
    /// A fault held, dropped or refused this settlement or write, or its reply.
    Tampered {
        request: u64,
    },
    /// The answer to a settlement or a write reached the tap, or the tap made up a refusal.
    Answered {
        request: u64,
        refusal: Option<String>,
        /// A fault keeps the answer from the subject, for good or until `Passed`.
        withheld: bool,
    },
    /// A withheld answer went on to the subject.
    Passed {
        request: u64,
    },
    /// The subject settles in a way that Ackid cannot judge. Recorded once per connection.
    OutOfScope {
        reason: String,
    },
    /// The subject sent bytes that are not the broker's protocol, or too many; the tap closes the connection.
    Garbage {
        reason: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Timer {
    /// Kafka: how long the group waits for a silent member.
    Session,
    /// Kafka: how long it waits for members to join, and so how long a client waits for the answer.
    Rebalance,
    /// How long the broker may keep a fetch or a pull waiting.
    Fetch,
    /// NATS: the longest of the durable's BackOff, which takes AckWait's place for later deliveries.
    BackOff,
    /// Kafka: how long a transaction may stay open.
    Transaction,
    /// Kafka: the pace that the `consumer` protocol sets. librdkafka drops a coordinator that takes longer to answer.
    Heartbeat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Closer {
    Subject,
    /// The broker or Toxiproxy.
    Upstream,
    Tap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum AckPolicy {
    Explicit,
    All,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum SettlementKind {
    Commit,
    Ack,
    Term,
}

fn is_first(partition: &i32) -> bool {
    *partition == 0
}

/// What a subject does with a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Usage {
    /// It asks for a topic that is not there, or looks a stream up.
    Seeks,
    /// It reads a topic or a stream.
    Reads,
    /// It wants the messages of a NATS subject.
    Filters,
    /// It joins a group, or uses a durable.
    Joins,
    /// It creates that durable.
    Creates,
    Writes,
}
