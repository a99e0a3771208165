//! What a history says of its scenario and its messages, so that it can be judged alone.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{
    broker::Broker,
    clause::Clause,
    content::{Content, MessageId},
    downstream::Claims,
    expectation::Expectation,
    headers::HeaderNames,
    inputs::Inputs,
    policy::{Departure, Policy},
    timeouts::Timeouts,
};

pub(crate) const HISTORY_FORMAT: u32 = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Setup {
    pub(crate) format: u32,
    pub(crate) scenario: String,
    /// What the scenario does, in one sentence.
    #[serde(default)]
    pub(crate) about: String,
    pub(crate) broker: Broker,
    pub(crate) subject: String,
    #[serde(flatten)]
    pub(crate) inputs: Inputs,
    pub(crate) group: String,
    pub(crate) partitions: i32,
    pub(crate) policy: Policy,
    /// How the subject's fixed policy changed the scenario's.
    pub(crate) departures: BTreeSet<Departure>,
    pub(crate) timeouts: Timeouts,
    /// The clauses that the scenario is there to exercise.
    pub(crate) targets: Vec<Clause>,
    pub(crate) waived: BTreeSet<Clause>,
    pub(crate) expectations: BTreeMap<String, Expectation>,
    /// An instance that exits by itself is started again.
    #[serde(default)]
    pub(crate) supervised: bool,
    /// The subject connects with TLS.
    #[serde(default)]
    pub(crate) tls: bool,
    /// A fault that never fires leaves the verdict alone, since nobody meant it to.
    #[serde(default)]
    pub(crate) random: bool,
    #[serde(default)]
    pub(crate) headers: HeaderNames,
    /// One request may carry many messages.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) batches: bool,
    #[serde(default, skip_serializing_if = "Claims::is_empty")]
    pub(crate) claims: Claims,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Publication {
    pub(crate) message: MessageId,
    /// The name in the scenario, which several messages may share.
    pub(crate) name: String,
    /// Its number among those, from 1, if there are several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) number: Option<u32>,
    /// What orders it: the record key, or the last token of the NATS subject.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) key: Option<String>,
    /// The topic or subject that it went to, if the subject reads several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) feed: Option<String>,
    pub(crate) content: Content,
    /// What is unusual about its key, headers or timestamp.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) oddity: Option<String>,
    /// The subject may refuse it without a call.
    #[serde(default)]
    pub(crate) undecodable: bool,
    /// A transaction marker follows it.
    #[serde(default)]
    pub(crate) transactional: bool,
    /// The subject may handle it or pass over it.
    #[serde(default)]
    pub(crate) aborted: bool,
    /// The message that this one repeats, id and all. Nothing is asked for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) twin_of: Option<MessageId>,
}
