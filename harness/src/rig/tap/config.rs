//! What a tap is told of its scenario.

use std::net::SocketAddr;

use super::certificates::Certificates;
use crate::{history::Recorder, subject::Reach};

pub(crate) struct TapConfig {
    /// Where to reach each node, by node id.
    pub(crate) upstream: Vec<(i32, SocketAddr)>,
    /// The topic or stream.
    pub(crate) source: String,
    /// The topic or NATS subject.
    pub(crate) dead_letter: Option<String>,
    pub(crate) reach: Reach,
    /// With these, the subject has to speak TLS.
    pub(crate) tls: Option<Certificates>,
    pub(crate) recorder: Recorder,
    /// Records only connections and membership, and reads no more of the traffic than that takes.
    pub(crate) bulk: bool,
}
