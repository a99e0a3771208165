//! What the tap needs from a broker's protocol. An implementation follows one connection and does no I/O.

use bytes::{Bytes, BytesMut};

use super::limits::Malformed;
use crate::{fault::Request, history::Wire};

pub(super) trait Protocol: Send {
    /// Takes one whole frame off the subject's bytes and records what it says.
    fn next_request(&mut self, input: &mut BytesMut) -> Result<Option<Frame>, Malformed>;

    /// Yields a made-up refusal that is due, or else takes one whole frame off the broker's bytes.
    fn next_reply(&mut self, input: &mut BytesMut) -> Result<Option<Reply>, Malformed>;

    /// The latest request will not reach the broker. With a code, the subject is to get a refusal.
    fn intercept(&mut self, refusal: Option<i16>);
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Frame {
    pub(super) bytes: Bytes,
    /// The request that this is or answers, if a fault can be aimed at it.
    pub(super) kind: Option<Request>,
    /// The settlements and dead letters that it carries or answers.
    pub(super) requests: Vec<u64>,
    /// Later frames make no sense without it: they wait behind it, and losing it resets the connection.
    pub(super) in_order: bool,
    /// To be recorded just before it is passed on.
    pub(super) events: Vec<Wire>,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Reply {
    pub(super) frame: Frame,
    /// The verdict on each of the frame's `requests`.
    pub(super) refusals: Vec<Option<String>>,
}

impl Reply {
    pub(super) fn answer(&mut self, request: u64, refusal: Option<String>) {
        self.frame.requests.push(request);
        self.refusals.push(refusal);
    }
}
