//! What a tap is told of its scenario.

use std::{net::SocketAddr, sync::Arc};

use super::{certificates::Certificates, gate::Gate};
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
    /// Where the subject's attempts are writes that pass this tap.
    pub(crate) gate: Option<Arc<dyn Gate>>,
    /// It stands before a database or a store, whose connections say nothing of the subject's contact with its broker.
    pub(crate) is_downstream: bool,
}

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
            gate: None,
            is_downstream: false,
        }
    }
}
