//! The messages this instance holds, and those it resolved lately. Pure bookkeeping.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use async_nats::Subject;
use foldhash::{HashMap, HashSet};

/// How many resolved messages are remembered, so that a late redelivery or advisory repeats nothing.
const REMEMBERED: usize = 16_384;

/// The timestamp tells a message from one with the same sequence in a stream that was created anew.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct MessageId {
    pub(super) sequence: u64,
    pub(super) published_nanos: i128,
}

/// One delivery of a message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Receipt {
    /// Where acks go.
    pub(super) reply: Subject,
    /// Counted from 1.
    pub(super) delivery: u32,
}

/// What a delivery calls for.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Admission {
    Call,
    /// It is resolved, but the server had not heard so.
    Acknowledge,
    /// An earlier delivery is still being worked on, and will answer for this one too.
    Merged,
}

struct Held {
    receipt: Receipt,
    weight: usize,
    renewed: Instant,
    /// Only the confirmation of its ack is awaited.
    is_resolved: bool,
}

#[derive(Default)]
pub(super) struct Holdings {
    held: HashMap<MessageId, Held>,
    bytes: usize,
    unconfirmed: usize,
    acks: Vec<MessageId>,
    resolved: HashSet<MessageId>,
    resolved_in_order: VecDeque<MessageId>,
}

impl Holdings {
    pub(super) fn admit(&mut self, id: MessageId, receipt: Receipt, weight: usize, now: Instant) -> Admission {
        if let Some(held) = self.held.get_mut(&id) {
            if receipt.delivery > held.receipt.delivery {
                held.receipt = receipt;
            }
            return Admission::Merged;
        }
        // A first delivery of a remembered message means that the durable was reset on purpose.
        let known = receipt.delivery > 1 && self.is_resolved(id);
        if !known {
            self.resolved.remove(&id);
        }
        self.bytes += weight;
        self.held.insert(id, Held { receipt, weight, renewed: now, is_resolved: false });
        if known { Admission::Acknowledge } else { Admission::Call }
    }

    /// The latest delivery of a held message.
    pub(super) fn receipt(&self, id: MessageId) -> Option<Receipt> {
        self.held.get(&id).map(|held| held.receipt.clone())
    }

    pub(super) fn release(&mut self, id: MessageId) {
        if let Some(held) = self.held.remove(&id) {
            self.bytes -= held.weight;
            self.unconfirmed -= usize::from(held.is_resolved);
        }
    }

    /// Says whether it is the first in the queue.
    pub(super) fn queue_ack(&mut self, id: MessageId) -> bool {
        self.acks.push(id);
        self.acks.len() == 1
    }

    pub(super) fn take_acks(&mut self) -> Vec<MessageId> {
        std::mem::take(&mut self.acks)
    }

    pub(super) fn resolve(&mut self, id: MessageId) {
        if let Some(held) = self.held.get_mut(&id) {
            self.unconfirmed += usize::from(!std::mem::replace(&mut held.is_resolved, true));
        }
        if self.resolved.insert(id) {
            self.resolved_in_order.push_back(id);
        }
        if self.resolved_in_order.len() > REMEMBERED
            && let Some(oldest) = self.resolved_in_order.pop_front()
        {
            self.resolved.remove(&oldest);
        }
    }

    pub(super) fn is_resolved(&self, id: MessageId) -> bool {
        self.resolved.contains(&id)
    }

    /// Whether the message just before it in the stream is the one that was resolved last.
    pub(super) fn follows_last_resolved(&self, id: MessageId) -> bool {
        self.resolved_in_order.back().is_some_and(|last| last.sequence + 1 == id.sequence)
    }

    /// How many messages are held, and their bytes.
    pub(super) fn load(&self) -> (usize, usize) {
        (self.held.len(), self.bytes)
    }

    /// How many of the held messages are resolved.
    pub(super) fn unconfirmed(&self) -> usize {
        self.unconfirmed
    }

    /// The ack subjects of messages not renewed for `age`, which now count as renewed.
    pub(super) fn renew(&mut self, age: Duration, now: Instant) -> Vec<Subject> {
        let due = self.held.values_mut().filter(|held| now - held.renewed >= age);
        due.map(|held| {
            held.renewed = now;
            held.receipt.reply.clone()
        })
        .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: MessageId = MessageId { sequence: 7, published_nanos: 1 };

    fn deliver(holdings: &mut Holdings, id: MessageId, delivery: u32) -> Admission {
        holdings.admit(id, Receipt { reply: format!("ack.{delivery}").into(), delivery }, 100, Instant::now())
    }

    #[test]
    fn a_redelivery_in_flight_starts_no_call_but_counts() {
        let mut holdings = Holdings::default();
        assert_eq!(deliver(&mut holdings, ID, 1), Admission::Call);
        assert_eq!(deliver(&mut holdings, ID, 2), Admission::Merged);
        assert_eq!(holdings.receipt(ID).unwrap().delivery, 2);
        assert_eq!(holdings.load(), (1, 100));
        holdings.release(ID);
        assert_eq!(holdings.load(), (0, 0));
        assert_eq!(deliver(&mut holdings, ID, 3), Admission::Call);
    }

    #[test]
    fn a_resolved_message_is_only_acknowledged_again() {
        let mut holdings = Holdings::default();
        holdings.resolve(ID);
        assert_eq!(deliver(&mut holdings, ID, 2), Admission::Acknowledge);
        assert_eq!(deliver(&mut holdings, MessageId { published_nanos: 2, ..ID }, 2), Admission::Call);
    }

    #[test]
    fn memory_of_resolved_messages_is_bounded() {
        let mut holdings = Holdings::default();
        (0..=REMEMBERED as u64).for_each(|sequence| holdings.resolve(MessageId { sequence, ..ID }));
        assert!(!holdings.is_resolved(MessageId { sequence: 0, ..ID }));
        assert!(holdings.is_resolved(MessageId { sequence: 1, ..ID }));
    }

    #[test]
    fn only_messages_held_for_a_while_are_renewed() {
        let (mut holdings, age) = (Holdings::default(), Duration::from_secs(3600));
        deliver(&mut holdings, ID, 1);
        let now = Instant::now();
        assert!(holdings.renew(age, now).is_empty());
        assert_eq!(holdings.renew(age, now + age), [Subject::from("ack.1")]);
        assert!(holdings.renew(age, now + age).is_empty());
    }
}
