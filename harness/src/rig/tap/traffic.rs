//! Decides the fate of each frame on one connection: passed on, held, dropped or refused. It does no I/O.

use std::{
    mem,
    sync::{Arc, atomic::Ordering},
};

use bytes::BytesMut;
use futures::{FutureExt, future::BoxFuture, stream::FuturesUnordered};

use super::{
    gate::Wait,
    lane::{HeldWrites, Lane},
    limits::{self, Malformed, within},
    link::Link,
    order::Holder,
    protocol::{Dialect, Frame, Protocol, Reply},
    socket::Ending,
};
use crate::model::{Action, FaultId, Request, Wire};

pub(crate) struct Traffic {
    link: Arc<Link>,
    protocol: Box<dyn Protocol>,
    pub(crate) requests: Lane,
    pub(crate) replies: Lane,
    /// The connection faults that hold every frame, and whether each has fired here.
    holds: Vec<(FaultId, bool)>,
    /// Each gives its number when it is over.
    pub(crate) waits: FuturesUnordered<BoxFuture<'static, u64>>,
    waits_begun: u64,
    swallowing: bool,
    /// Set when a request fault calls for the connection to end.
    pub(crate) verdict: Option<Ending>,
    /// This connection's part of the process's buffered bytes.
    buffered: usize,
}

impl Traffic {
    pub(crate) fn new(dialect: Dialect, link: Arc<Link>) -> Self {
        let protocol = (dialect.follow)(Arc::clone(&link));
        let (requests, replies) = Default::default();
        Self {
            link,
            protocol,
            requests,
            replies,
            holds: Vec::new(),
            waits: FuturesUnordered::new(),
            waits_begun: 0,
            swallowing: false,
            verdict: None,
            buffered: 0,
        }
    }

    pub(crate) fn hold(&mut self, id: FaultId) {
        self.holds.push((id, false));
    }

    pub(crate) fn is_on_hold(&self) -> bool {
        !self.holds.is_empty()
    }

    #[cfg(test)]
    pub(crate) fn heal(&mut self, id: FaultId) {
        self.release(Holder::Fault(id));
    }

    pub(crate) fn release(&mut self, holder: Holder) {
        self.holds.retain(|(hold, _)| Holder::Fault(*hold) != holder);
        self.requests.release(&self.link, holder);
        for request in self.replies.release(&self.link, holder) {
            self.link.record(Wire::Passed { request });
        }
    }

    /// What is held now will never go on.
    pub(crate) fn discard_held(&mut self) {
        self.requests.take_held();
        self.replies.take_held();
        self.waits.clear();
    }

    /// From now on frames are recorded and go nowhere.
    pub(crate) fn swallow(&mut self) {
        self.swallowing = true;
        self.discard_held();
    }

    pub(crate) fn read_requests(&mut self, input: &mut BytesMut) -> Result<(), Malformed> {
        while let Some(frame) = self.protocol.next_request(input)? {
            self.route_request(frame)?;
        }
        let buffered = input.len() + self.requests.held_size + self.requests.outbox.size;
        let total = self.account(buffered);
        if buffered > limits::BUFFERED_FREELY {
            within(total, limits::BUFFERED_PER_PROCESS, "the number of bytes waiting in the tap")?;
        }
        Ok(())
    }

    pub(crate) fn read_replies(&mut self, input: &mut BytesMut) -> Result<(), Malformed> {
        while let Some(reply) = self.protocol.next_reply(input)? {
            self.route_reply(reply);
        }
        Ok(())
    }

    fn route_request(&mut self, frame: Frame) -> Result<(), Malformed> {
        if self.swallowing || self.verdict.is_some() {
            self.tamper(&frame);
            self.protocol.intercept(None);
            return Ok(());
        }
        let applies = |action| matches!(action, Action::Hold | Action::Drop | Action::Reset | Action::Refuse { .. });
        match frame.kind.and_then(|kind| self.link.claim(kind, applies)) {
            Some((_, Action::Refuse { code })) => {
                self.tamper(&frame);
                self.protocol.intercept(Some(code));
                // Both brokers hang up on a login that they refuse.
                if matches!(frame.kind, Some(Request::Login | Request::Credentials)) {
                    self.verdict = Some(Ending::Close);
                }
                let unread = self.replies.outbox.frames() + self.replies.held.len();
                within(unread, limits::OUTSTANDING, "the number of unread replies")?;
            }
            Some((_, action @ (Action::Drop | Action::Reset))) => {
                self.tamper(&frame);
                self.protocol.intercept(None);
                if frame.in_order || action == Action::Reset {
                    self.reset();
                }
            }
            hold => {
                let mut holders = self.holders(hold);
                if self.requests.would_hold(&holders) {
                    self.tamper(&frame);
                }
                holders.extend(self.scripted_hold(&frame));
                self.requests.offer(&self.link, frame, holders);
            }
        }
        Ok(())
    }

    fn route_reply(&mut self, Reply { frame, refusals }: Reply) {
        let applies = |action| matches!(action, Action::HoldReply | Action::DropReply);
        let fault = frame.kind.filter(|_| !self.swallowing).and_then(|kind| self.link.claim(kind, applies));
        let dropped = matches!(fault, Some((_, Action::DropReply)));
        let lost = dropped || self.swallowing;
        let mut holders = if lost { Vec::new() } else { self.holders(fault) };
        let withheld = lost || self.replies.would_hold(&holders);
        if withheld {
            self.tamper(&frame);
        }
        for (&request, refusal) in frame.requests.iter().zip(refusals) {
            self.link.record(Wire::Answered { request, refusal, withheld });
        }
        let wait = self.protocol.take_wait();
        if !lost {
            holders.extend(wait.map(|wait| self.wait_for(wait)));
            self.replies.offer(&self.link, frame, holders);
        } else if dropped && frame.in_order {
            self.reset();
        }
    }

    fn reset(&mut self) {
        self.swallow();
        self.verdict = Some(Ending::Reset);
    }

    /// The faults that hold a frame arriving now.
    fn holders(&mut self, request_fault: Option<(FaultId, Action)>) -> Vec<Holder> {
        for (id, fired) in &mut self.holds {
            if !mem::replace(fired, true) {
                self.link.fire(*id);
            }
        }
        self.holds.iter().map(|(id, _)| *id).chain(request_fault.map(|(id, _)| id)).map(Holder::Fault).collect()
    }

    fn scripted_hold(&mut self, frame: &Frame) -> Option<Holder> {
        let gate = self.link.config().gate.as_ref().filter(|_| !frame.writes.is_empty())?.clone();
        let messages: Vec<_> = frame.writes.iter().flat_map(|(_, messages)| messages).copied().collect();
        let wait = gate.admit(self.link.process.id, &messages)?;
        let held = HeldWrites::new(self.link.clone(), frame.writes.iter().map(|(request, _)| *request).collect());
        Some(self.wait_for(wait.map(|()| drop(held)).boxed()))
    }

    fn wait_for(&mut self, wait: Wait) -> Holder {
        self.waits_begun += 1;
        let number = self.waits_begun;
        self.waits.push(wait.map(move |()| number).boxed());
        Holder::Wait(number)
    }

    fn tamper(&self, frame: &Frame) {
        frame.requests.iter().for_each(|&request| self.link.record(Wire::Tampered { request }));
    }

    /// Returns the process's total.
    fn account(&mut self, buffered: usize) -> usize {
        let change = buffered.wrapping_sub(mem::replace(&mut self.buffered, buffered));
        self.link.process.buffered.fetch_add(change, Ordering::Relaxed).wrapping_add(change)
    }
}

impl Drop for Traffic {
    fn drop(&mut self) {
        self.account(0);
    }
}
