//! What a scenario asks of the stack, and the names it gets back.

use std::{fmt, net::SocketAddr, path::PathBuf};

use bytes::Bytes;

use crate::{
    model::{Broker, Codec, Transaction},
    rig::random_word,
    subject::FixedNames,
};

/// The first node's id. The others follow.
pub(crate) const FIRST_NODE: i32 = 1;
const MAX_HINT_CHARS: usize = 40;

pub(crate) struct BookingRequest {
    pub(crate) broker: Broker,
    pub(crate) partitions: i32,
    pub(crate) login: bool,
    pub(crate) dead_letter: bool,
    /// The scenario will kill the broker or one of its nodes, so it shares it with no other.
    pub(crate) own_broker: bool,
    /// The start of every name, such as `payments`.
    pub(crate) source_hint: String,
    /// With any of these the booking gets a broker of its own too, where they can clash with nothing.
    pub(crate) fixed: FixedNames,
    /// The folder for the log of a broker that serves this booking alone.
    pub(crate) logs: PathBuf,
}

#[derive(Clone, Debug)]
pub(crate) struct Names {
    pub(crate) source: String,
    pub(crate) group: String,
    pub(crate) dead_letter: Option<String>,
    pub(crate) login: Option<Login>,
    /// NATS: what the subjects of the source begin with.
    pub(crate) subject_prefix: String,
}

impl Names {
    pub(crate) fn unique(request: &BookingRequest) -> Self {
        // These characters are legal in topics, streams, subjects and durables alike.
        let legal = |letter: char| if letter.is_ascii_alphanumeric() { letter } else { '-' };
        let hint: String = request.source_hint.chars().take(MAX_HINT_CHARS).map(legal).collect();
        let unique = format!("{hint}-{}", random_word(8));
        let FixedNames { source, group, dead_letter, subject_prefix } = request.fixed.clone();
        let source = source.unwrap_or_else(|| unique.clone());
        Self {
            group: group.unwrap_or_else(|| format!("{unique}-group")),
            dead_letter: request.dead_letter.then(|| dead_letter.unwrap_or_else(|| format!("{unique}.dead-letter"))),
            login: request.login.then(|| Login::random(format!("{unique}-user"))),
            // One level down, so that the source does not capture `<source>.dead-letter`.
            subject_prefix: subject_prefix.unwrap_or_else(|| format!("{source}.events")),
            source,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Login {
    pub(crate) username: String,
    pub(crate) password: String,
}

impl Login {
    pub(crate) fn random(username: String) -> Self {
        Self { username, password: random_word(24) }
    }
}

impl fmt::Debug for Login {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Login").field("username", &self.username).finish_non_exhaustive()
    }
}

/// A booking's own proxy in front of one broker node.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    pub(crate) id: i32,
    pub(crate) address: SocketAddr,
}

#[derive(Clone, Debug)]
pub(crate) struct Outgoing {
    pub(crate) partition: i32,
    /// Kafka's record key; on NATS the last token of the subject.
    pub(crate) key: Option<String>,
    pub(crate) body: Option<Bytes>,
    pub(crate) headers: Vec<(String, String)>,
}

/// Kafka only.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct PublishOptions {
    pub(crate) codec: Option<Codec>,
    pub(crate) transaction: Option<Transaction>,
}
