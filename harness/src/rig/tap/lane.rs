//! The frames that travel one way on a connection, and what keeps each back.

use std::{mem, sync::Arc};

use super::{link::Link, order::Holder, protocol::Frame, socket::Outbox};
use crate::model::Wire;

#[derive(Default)]
pub(crate) struct Lane {
    pub(super) held: Vec<(Frame, Vec<Holder>)>,
    pub(crate) held_size: usize,
    /// A held frame makes later ones wait.
    blocked: bool,
    pub(crate) outbox: Outbox,
}

impl Lane {
    pub(super) fn would_hold(&self, holders: &[Holder]) -> bool {
        self.blocked || !holders.is_empty()
    }

    /// Returns whether the frame went on.
    pub(super) fn offer(&mut self, link: &Link, frame: Frame, holders: Vec<Holder>) -> bool {
        if self.would_hold(&holders) {
            self.blocked |= frame.in_order;
            self.held_size += frame.bytes.len() + size_of::<Frame>();
            self.held.push((frame, holders));
            return false;
        }
        frame.events.into_iter().for_each(|event| link.record(event));
        self.outbox.push(frame.bytes);
        true
    }

    /// Returns the requests of the frames that went on.
    pub(super) fn release(&mut self, link: &Link, gone: Holder) -> Vec<u64> {
        let mut passed = Vec::new();
        for (frame, mut holders) in self.take_held() {
            holders.retain(|holder| *holder != gone);
            let requests = frame.requests.clone();
            if self.offer(link, frame, holders) {
                passed.extend(requests);
            }
        }
        passed
    }

    pub(crate) fn take_held(&mut self) -> Vec<(Frame, Vec<Holder>)> {
        (self.held_size, self.blocked) = (0, false);
        mem::take(&mut self.held)
    }
}

/// Records that a script holds these writes, for as long as it lives.
pub(super) struct HeldWrites {
    link: Arc<Link>,
    requests: Vec<u64>,
}

impl HeldWrites {
    pub(super) fn new(link: Arc<Link>, requests: Vec<u64>) -> Self {
        requests.iter().for_each(|&request| link.record(Wire::Held { request }));
        Self { link, requests }
    }
}

impl Drop for HeldWrites {
    fn drop(&mut self) {
        self.requests.iter().for_each(|&request| self.link.record(Wire::Released { request }));
    }
}
