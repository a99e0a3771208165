//! What a tap is told of its scenario.

use std::{net::SocketAddr, sync::Arc};

use super::certificates::Certificates;
use crate::{
    history::Recorder,
    messages::Catalogue,
    model::{Inputs, Login},
    subject::Reach,
};

pub(crate) struct TapConfig {
    /// Where to reach each node, by node id.
    pub(crate) upstream: Vec<(i32, SocketAddr)>,
    pub(crate) inputs: Inputs,
    /// What stands before each of the subject's names on a broker that others share.
    pub(crate) namespace: Option<String>,
    pub(crate) login: Option<Login>,
    pub(crate) catalogue: Arc<Catalogue>,
    /// The topic or NATS subject.
    pub(crate) dead_letter: Option<String>,
    pub(crate) output: Option<String>,
    pub(crate) reach: Reach,
    /// With these, the subject has to speak TLS.
    pub(crate) tls: Option<Certificates>,
    pub(crate) recorder: Recorder,
    /// Records only connections and membership, and reads no more of the traffic than that takes.
    pub(crate) bulk: bool,
    /// Also records every name that the subject uses.
    pub(crate) surveys: bool,
}

#[cfg(any(test, feature = "workbench"))]
impl TapConfig {
    /// For one source, and a subject that was written for Ackid.
    pub(crate) fn plain(source: &str, recorder: Recorder) -> Self {
        Self {
            upstream: Vec::new(),
            inputs: Inputs::only(source),
            namespace: None,
            login: None,
            catalogue: Arc::new(Catalogue::new(&Default::default())),
            dead_letter: None,
            output: None,
            reach: Reach::default(),
            tls: None,
            recorder,
            bulk: false,
            surveys: false,
        }
    }
}
