//! What the tap needs from a broker's protocol. An implementation follows one connection and does no I/O.

use std::sync::Arc;

use bytes::{Bytes, BytesMut};

use super::{gate::Wait, limits::Malformed, link::Link};
use crate::model::{MessageId, Request, Wire};

/// How the tap speaks with one kind of server.
#[derive(Clone)]
pub(crate) struct Dialect {
    pub(crate) follow: Arc<Follow>,
    /// For a broker that speaks first and in the clear: turns its first line into one that asks for TLS.
    pub(crate) ask_for_tls: Option<Rewrite>,
}

impl Dialect {
    pub(crate) fn new<P: Protocol + 'static>(follow: impl Fn(Arc<Link>) -> P + Send + Sync + 'static) -> Self {
        Self { follow: Arc::new(move |link| Box::new(follow(link))), ask_for_tls: None }
    }
}

type Follow = dyn Fn(Arc<Link>) -> Box<dyn Protocol> + Send + Sync;
type Rewrite = fn(&[u8]) -> Option<Bytes>;

pub(crate) trait Protocol: Send {
    /// Takes one whole frame off the subject's bytes and records what it says.
    fn next_request(&mut self, input: &mut BytesMut) -> Result<Option<Frame>, Malformed>;

    /// Yields a made-up refusal that is due, or else takes one whole frame off the broker's bytes.
    fn next_reply(&mut self, input: &mut BytesMut) -> Result<Option<Reply>, Malformed>;

    /// The latest request will not reach the broker. With a code, the subject is to get a refusal.
    fn intercept(&mut self, refusal: Option<i16>);

    /// What the latest reply must wait for.
    fn take_wait(&mut self) -> Option<Wait> {
        None
    }
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Frame {
    pub(crate) bytes: Bytes,
    /// The request that this is or answers, if a fault can be aimed at it.
    pub(crate) kind: Option<Request>,
    /// The settlements and dead letters that it carries or answers.
    pub(crate) requests: Vec<u64>,
    /// Those of its `requests` that write an effect, each with the messages that it names. A script may hold them.
    pub(crate) writes: Vec<(u64, Vec<MessageId>)>,
    /// Later frames make no sense without it: they wait behind it, and losing it resets the connection.
    pub(crate) in_order: bool,
    /// To be recorded just before it is passed on.
    pub(crate) events: Vec<Wire>,
}

impl Frame {
    /// One that says nothing to the tap, and keeps its place.
    pub(crate) fn opaque(bytes: Bytes) -> Self {
        Self { bytes, in_order: true, ..Self::default() }
    }
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Reply {
    pub(crate) frame: Frame,
    /// The verdict on each of the frame's `requests`.
    pub(crate) refusals: Vec<Option<String>>,
}

impl Reply {
    pub(crate) fn answer(&mut self, request: u64, refusal: Option<String>) {
        self.frame.requests.push(request);
        self.refusals.push(refusal);
    }
}
