//! What a scenario asks of the stack, and the names it gets back.

use std::{net::SocketAddr, path::PathBuf};

use bytes::Bytes;

use super::login::new_login;
use crate::{
    model::{Broker, Codec, Header, Inputs, Login, LoginMethod, Several, Timestamp, Transaction},
    rig::random_word,
    subject::{FixedNames, Output},
};

/// The first node's id. The others follow.
pub(crate) const FIRST_NODE: i32 = 1;
const MAX_HINT_CHARS: usize = 40;

pub(crate) struct BookingRequest {
    pub(crate) broker: Broker,
    pub(crate) partitions: i32,
    pub(crate) login: Option<LoginMethod>,
    pub(crate) dead_letter: bool,
    pub(crate) output: Option<Output>,
    /// The scenario will kill the broker or one of its nodes, so it shares it with no other.
    pub(crate) own_broker: bool,
    /// The start of every name, such as `payments`.
    pub(crate) source_hint: String,
    /// How many sources to make up, if none is fixed.
    pub(crate) free_sources: usize,
    pub(crate) fixed: FixedNames,
    /// The folder for the log of a broker that serves this booking alone.
    pub(crate) logs: PathBuf,
}

impl BookingRequest {
    pub(crate) fn has_fixed_names(&self) -> bool {
        self.fixed.any() || self.output.as_ref().is_some_and(|output| output.name.is_some())
    }
}

/// As the subject knows them.
#[derive(Clone, Debug)]
pub(crate) struct Names {
    pub(crate) inputs: Inputs,
    /// Where messages are published: the topics, or what the streams capture.
    pub(crate) feeds: Vec<String>,
    pub(crate) group: String,
    pub(crate) dead_letter: Option<String>,
    pub(crate) output: Option<String>,
    pub(crate) login: Option<Login>,
    /// Goes before every name on the broker, so that bookings with the same fixed names can share one.
    pub(crate) namespace: Option<String>,
    /// Where a precreated durable pushes to, and for which queue group.
    pub(crate) push: (Option<String>, Option<String>),
}

impl Names {
    pub(crate) fn unique(request: &BookingRequest) -> Self {
        // These characters are legal in topics, streams, subjects and durables alike.
        let legal = |letter: char| if letter.is_ascii_alphanumeric() { letter } else { '-' };
        let hint: String = request.source_hint.chars().take(MAX_HINT_CHARS).map(legal).collect();
        let (unique, mut fixed) = (format!("{hint}-{}", random_word(8)), request.fixed.clone());
        if fixed.source.is_empty() {
            let further = (2..=request.free_sources).map(|number| format!("{unique}-{number}"));
            let has_subjects = fixed.feeds(request.broker).len() > 1;
            fixed.source = Several([unique.clone()].into_iter().chain(further.filter(|_| !has_subjects)).collect());
        }

        Self {
            feeds: fixed.feeds(request.broker),
            inputs: Inputs { sources: fixed.source, retry: fixed.retry.0 },
            group: fixed.group.unwrap_or_else(|| format!("{unique}-group")),
            dead_letter: request
                .dead_letter
                .then(|| fixed.dead_letter.unwrap_or_else(|| format!("{unique}.dead-letter"))),
            output: request.output.as_ref().map(|own| own.name.clone().unwrap_or_else(|| format!("{unique}.output"))),
            login: request.login.map(|method| new_login(method, format!("{unique}-user"))),
            namespace: request.has_fixed_names().then(|| format!("{}.", random_word(8))),
            push: (fixed.deliver_subject, fixed.queue_group),
        }
    }
}

/// A booking's own proxy in front of one broker node.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    pub(crate) id: i32,
    pub(crate) address: SocketAddr,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Outgoing {
    /// Its index among the booking's feeds.
    pub(crate) feed: usize,
    pub(crate) partition: i32,
    /// Kafka's record key; on NATS it fills the wildcards of the subject.
    pub(crate) key: Option<Bytes>,
    pub(crate) body: Option<Bytes>,
    pub(crate) headers: Vec<Header>,
    pub(crate) timestamp: Timestamp,
}

/// Kafka only.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct PublishOptions {
    pub(crate) codec: Option<Codec>,
    pub(crate) transaction: Option<Transaction>,
}
