//! Follows a connection of no known protocol. Whatever has arrived is one frame.

use std::sync::Arc;

use bytes::BytesMut;

use crate::{
    model::Wire,
    rig::tap::{Frame, Link, Malformed, Protocol, Reply},
};

/// Longer than any id, which may be cut in two on its way.
const OVERLAP: usize = 256;

pub(super) struct Opaque {
    link: Arc<Link>,
    /// The end of what the subject sent last.
    tail: Vec<u8>,
}

impl Opaque {
    pub(super) fn new(link: Arc<Link>) -> Self {
        Self { link, tail: Vec::new() }
    }
}

impl Protocol for Opaque {
    fn next_request(&mut self, input: &mut BytesMut) -> Result<Option<Frame>, Malformed> {
        let Some(mut frame) = take(input) else { return Ok(None) };
        let catalogue = &self.link.config().catalogue;
        let earlier = catalogue.ids_in(&self.tail);
        self.tail.extend_from_slice(&frame.bytes);
        let found = catalogue.ids_in(&self.tail).into_iter().filter(|found| !earlier.contains(found));
        let mut messages: Vec<_> = found.map(|(_, id)| id).collect();
        self.tail.drain(..self.tail.len().saturating_sub(OVERLAP));
        messages.sort_unstable();
        messages.dedup();
        if !messages.is_empty() {
            let request = self.link.record_request(|request| Wire::StoreSent { request, messages: messages.clone() });
            frame.writes.push((request, messages));
        }
        Ok(Some(frame))
    }

    fn next_reply(&mut self, input: &mut BytesMut) -> Result<Option<Reply>, Malformed> {
        Ok(take(input).map(|frame| Reply { frame, refusals: Vec::new() }))
    }

    fn intercept(&mut self, _: Option<i16>) {}
}

fn take(input: &mut BytesMut) -> Option<Frame> {
    (!input.is_empty()).then(|| Frame::opaque(input.split().freeze()))
}
