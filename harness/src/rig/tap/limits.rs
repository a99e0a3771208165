//! The bounds on what a peer can make the tap keep, and the error for input that is malformed or passes them.

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

pub(crate) const CONNECTIONS_PER_PROCESS: usize = 256;
/// Bytes from one process that are incomplete, held or unsent, over all its connections.
pub(crate) const BUFFERED_PER_PROCESS: usize = 64 * MIB;
/// Up to here a connection is never blamed for what the process's other connections buffer.
pub(crate) const BUFFERED_FREELY: usize = MIB;
/// With this much unsent to one peer, the tap stops reading from the other.
pub(crate) const UNSENT: usize = 256 * KIB;
/// With this much held by faults, the tap stops reading from the broker.
pub(crate) const HELD_REPLIES: usize = 32 * MIB;
/// The dead letters of one Kafka request, decompressed.
pub(crate) const DECOMPRESSED: usize = 32 * MIB;
/// The topics, partitions or records of one request; a connection's subscriptions or awaited NATS replies.
pub(crate) const ENTRIES: usize = 10_000;
/// A connection's unanswered Kafka requests with their entries, and the made-up refusals that it has not read.
pub(crate) const OUTSTANDING: usize = 100_000;
/// The names of one process that a survey records, and the length of each.
pub(crate) const NAMES: usize = 500;
pub(crate) const NAME_BYTES: usize = 255;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sender {
    Subject,
    Broker,
}

impl Sender {
    pub(crate) fn max_frame(self) -> usize {
        match self {
            Self::Subject => 16 * MIB,
            Self::Broker => 128 * MIB,
        }
    }

    pub(crate) fn max_control_line(self) -> usize {
        match self {
            Self::Subject => 8 * KIB,
            Self::Broker => 64 * KIB,
        }
    }
}

/// No variant quotes the input, which may hold a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Malformed {
    #[error("{what} is over the limit of {limit}")]
    OverLimit { what: &'static str, limit: usize },
    #[error("{0}: check that the client speaks this broker's protocol, with TLS only if ACKID_TLS_CA is set")]
    Syntax(&'static str),
    #[error("version {version} of Kafka request {key} is not supported: let the client negotiate versions")]
    Version { key: i16, version: i16 },
    #[error("a Kafka reply could not be converted: {0}")]
    Codec(String),
}

pub(crate) fn within(amount: usize, limit: usize, what: &'static str) -> Result<usize, Malformed> {
    if amount <= limit { Ok(amount) } else { Err(Malformed::OverLimit { what, limit }) }
}
