//! The links of a history that are about a message, which each takes by name.

use super::builder::{History, Published};
use crate::model::*;

pub(super) const TRACEPARENT: &str = "00-trace-span-01";

/// Gives a header another value; `None` takes it away.
pub(super) fn set_header(content: &mut Content, name: &str, value: Option<&str>) {
    content.headers.retain(|(own, _)| own != name);
    content.headers.extend(value.map(|value| (name.into(), value.into())));
}

impl History {
    /// One message per word, on partition 0.
    pub(super) fn publish(&self, names: &str) -> Self {
        names.split(' ').fold(self.clone(), |history, name| history.publish_as(name, 0, |_| {}))
    }

    pub(super) fn publish_keyed(&self, name: &str, key: &str) -> Self {
        self.publish_as(name, 0, |publication| {
            publication.key = Some(key.to_owned());
            publication.content.key = publication.key.as_deref().map(Into::into).filter(|_| self.is_kafka());
        })
    }

    pub(super) fn publish_as(&self, name: &str, partition: i32, change: impl FnOnce(&mut Publication)) -> Self {
        let message = MessageId(self.messages.len() as u32 + 1);
        let headers = [("tenant-id", "acme"), ("user-id", "user-1"), ("traceparent", TRACEPARENT)];
        let mut publication = Publication {
            feed: None,
            message,
            name: name.to_owned(),
            number: None,
            key: None,
            content: Content::of(message.text().as_bytes(), None, headers.map(|(name, text)| (name, text.as_bytes()))),
            undecodable: false,
            transactional: false,
            aborted: false,
            oddity: None,
            twin_of: None,
        };
        change(&mut publication);
        let earlier = self.messages.values().filter(|earlier| earlier.position.partition == partition).count();
        let position = Position { partition, offset: earlier as i64 + i64::from(!self.is_kafka()) };
        let published = Published { content: publication.content.clone(), position, deliveries: 0, calls: Vec::new() };
        self.with(|next| drop(next.messages.insert(name.to_owned(), published)))
            .event(Event::Published(Box::new(publication)))
            .event(Event::Placed { message, position })
    }

    fn update(&self, name: &str, change: impl FnOnce(&mut Published)) -> Self {
        self.with(|next| change(next.messages.get_mut(name).unwrap()))
    }

    pub(super) fn fetch(&self, name: &str) -> Self {
        self.wire(Wire::Fetched { from: self.messages[name].position })
    }

    pub(super) fn deliver(&self, name: &str) -> Self {
        let Published { position: first, deliveries, .. } = self.messages[name];
        let (asked, count, requested) = match self.is_kafka() {
            true => (self.fetch(name), 0, self.fetch(name).now),
            false => (self.lose_delivery(name), deliveries + 1, self.processes[self.actor].1),
        };
        asked.wire(Wire::Delivered { first, last: first.offset, count, requested })
    }

    /// NATS counts a delivery that the tap never sees.
    pub(super) fn lose_delivery(&self, name: &str) -> Self {
        self.update(name, |message| message.deliveries += 1)
    }

    fn open_call(&self, name: &str, held: bool, change: impl FnOnce(&mut Content)) -> Self {
        let (call, mut content) = (self.records.len() as u64, self.messages[name].content.clone());
        change(&mut content);
        let started = Event::CallStarted { call, process: self.process(), content, held, batch: None };
        self.update(name, |message| message.calls.push(call)).event(started)
    }

    pub(super) fn hold(&self, name: &str) -> Self {
        self.open_call(name, true, |_| {})
    }

    /// Ends the message's latest call.
    pub(super) fn answer(&self, name: &str, answer: Answer) -> Self {
        self.event(Event::CallEnded {
            call: *self.messages[name].calls.last().unwrap(),
            answer,
            status: None,
            error: None,
            since_us: None,
        })
    }

    pub(super) fn call_as(&self, name: &str, answer: Answer, change: impl FnOnce(&mut Content)) -> Self {
        self.open_call(name, false, change).answer(name, answer)
    }

    pub(super) fn call(&self, name: &str, answer: Answer) -> Self {
        self.call_as(name, answer, |_| {})
    }

    /// A delivery, and a call for it.
    pub(super) fn take(&self, name: &str, answer: Answer) -> Self {
        self.deliver(name).call(name, answer)
    }

    /// A delivery, an ok call and a confirmed settlement.
    pub(super) fn handle(&self, name: &str) -> Self {
        self.take(name, Answer::Ok).settle(name)
    }

    /// The next attempt after this long: from memory on Kafka, by a delivery on NATS.
    pub(super) fn retry_after(&self, milliseconds: u64, name: &str, answer: Answer) -> Self {
        let waited = self.wait_ms(milliseconds);
        if self.is_kafka() { waited.call(name, answer) } else { waited.take(name, answer) }
    }

    /// The next attempt, under a policy without a back-off.
    pub(super) fn retry(&self, name: &str, answer: Answer) -> Self {
        let ack_wait = self.setup.policy.ack_wait().as_millis() as u64;
        self.retry_after(if self.is_kafka() { 0 } else { ack_wait }, name, answer)
    }

    /// A delivery, and this many attempts that fail.
    pub(super) fn fail(&self, name: &str, attempts: usize) -> Self {
        self.take(name, Answer::Retryable).times(attempts - 1, |history, _| history.retry(name, Answer::Retryable))
    }

    pub(super) fn nak(&self, name: &str) -> Self {
        self.wire(Wire::Nak { partition: 0, offset: self.messages[name].position.offset, delay_ms: 0 })
    }

    pub(super) fn in_progress(&self, name: &str) -> Self {
        self.wire(Wire::InProgress { partition: 0, offset: self.messages[name].position.offset })
    }

    pub(super) fn request(&self, wire: impl FnOnce(u64) -> Wire) -> Self {
        self.with(|next| next.request += 1).wire(wire(self.request + 1))
    }

    pub(super) fn send(&self, kind: SettlementKind, position: Position) -> Self {
        self.request(|request| Wire::SettlementSent { request, position, kind })
    }

    /// A commit past the message, or its ack, with no reply yet.
    pub(super) fn send_settlement(&self, name: &str) -> Self {
        let position = self.messages[name].position;
        match self.is_kafka() {
            true => self.send(SettlementKind::Commit, Position { offset: position.offset + 1, ..position }),
            false => self.send(SettlementKind::Ack, position),
        }
    }

    pub(super) fn settle(&self, name: &str) -> Self {
        self.send_settlement(name).confirm()
    }

    /// An accepted commit on partition 0.
    pub(super) fn commit(&self, offset: i64) -> Self {
        self.send(SettlementKind::Commit, Position { partition: 0, offset }).confirm()
    }

    /// The broker, asked directly, has passed the message and awaits no ack.
    pub(super) fn observe_past(&self, name: &str) -> Self {
        let position = self.messages[name].position;
        let next = vec![Position { offset: position.offset + 1, ..position }];
        let state = GroupState { next, delivered: position.offset, awaiting_ack: 0 };
        self.event(Event::Observed { group: "group".to_owned(), state })
    }

    pub(super) fn observe(&self, next: &str, delivered: &str, awaiting_ack: u64) -> Self {
        let (next, delivered) = (vec![self.messages[next].position], self.messages[delivered].position.offset);
        self.event(Event::Observed { group: "group".to_owned(), state: GroupState { next, delivered, awaiting_ack } })
    }

    /// A write to the destination that has stored nothing yet.
    pub(super) fn send_letter(&self, name: &str) -> Self {
        self.send_letter_for(name, false)
    }

    pub(super) fn send_letter_for(&self, name: &str, unreplicated: bool) -> Self {
        let content = self.messages[name].content.clone();
        self.request(|request| Wire::DeadLetterSent { request, content, unreplicated })
    }

    pub(super) fn stored(&self, name: &str) -> Self {
        self.with(|next| next.letters.push(self.messages[name].content.clone()))
    }

    pub(super) fn letter_as(&self, name: &str, change: impl FnOnce(&mut Content)) -> Self {
        self.letter(name).with(|next| change(next.letters.last_mut().unwrap()))
    }

    /// A dead letter, stored and confirmed.
    pub(super) fn letter(&self, name: &str) -> Self {
        self.send_letter(name).stored(name).confirm()
    }

    pub(super) fn confirm(&self) -> Self {
        self.wire(Wire::Answered { request: self.request, refusal: None, withheld: false })
    }

    pub(super) fn refuse(&self) -> Self {
        self.wire(Wire::Answered { request: self.request, refusal: Some("injected".to_owned()), withheld: false })
    }

    pub(super) fn tamper(&self) -> Self {
        self.wire(Wire::Tampered { request: self.request })
    }

    /// The broker accepts the request, and the subject is not told.
    pub(super) fn withhold(&self) -> Self {
        self.tamper().wire(Wire::Answered { request: self.request, refusal: None, withheld: true })
    }

    pub(super) fn pass_on(&self) -> Self {
        self.wire(Wire::Passed { request: self.request })
    }
}
