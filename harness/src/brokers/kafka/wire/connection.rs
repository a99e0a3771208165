//! Follows one Kafka connection, pairing each reply with its request.

use std::{
    collections::VecDeque,
    mem,
    sync::{Arc, atomic::Ordering},
};

use bytes::{Bytes, BytesMut};
use kafka_protocol::messages::{ApiKey, SaslHandshakeResponse};

use super::{
    exchange::Exchange,
    frame,
    memory::Memory,
    namespace::{self, Prefixes},
    refusal::{self, Refusal},
    reply, request,
};
use crate::{
    model::{Request, Wire},
    rig::tap::{Dialect, Frame, Link, Malformed, Protocol, Reply, Sender, limits, within},
};

pub(crate) fn dialect() -> Dialect {
    Dialect::new(Kafka::new)
}

struct Kafka {
    link: Arc<Link>,
    /// In the order of their replies, each with how the tap refuses it, if it does.
    unanswered: VecDeque<(Exchange, Option<Refusal>)>,
    weight: usize,
    /// Whether the latest request is the last of `unanswered`.
    latest_is_unanswered: bool,
    /// After SaslHandshake v0, frames are bare SASL tokens until the login completes.
    bare_tokens: bool,
    transaction_prefix: String,
    /// How many requests were refused for overtaking a refused batch.
    kept_back: usize,
}

impl Kafka {
    fn new(link: Arc<Link>) -> Self {
        Self {
            transaction_prefix: namespace::transaction_prefix(link.config()),
            link,
            kept_back: 0,
            unanswered: VecDeque::new(),
            weight: 0,
            latest_is_unanswered: false,
            bare_tokens: false,
        }
    }

    fn token(bytes: Bytes) -> Frame {
        Frame { bytes, kind: Some(Request::Credentials), in_order: true, ..Frame::default() }
    }

    /// Kafka cannot change a PLAIN password while it runs, so it is sent a wrong one and rejects that.
    fn spoil_if_revoked(&self, token: Bytes) -> Bytes {
        let login =
            self.link.config().login.as_ref().filter(|_| self.link.scene.is_password_revoked.load(Ordering::Relaxed));
        match login.and_then(|login| memchr::memmem::find(&token, login.password.as_bytes())) {
            Some(start) => [&token[..start], b"!", &token[start + 1..]].concat().into(),
            None => token,
        }
    }

    fn prefixes(&self, exchange: &Exchange) -> Prefixes<'_> {
        let (transactions, names) = (&self.transaction_prefix, self.link.config().namespace.as_deref());
        Prefixes {
            names: if exchange.seeks_transactions { transactions } else { names.unwrap_or_default() },
            transactions,
        }
    }

    fn forward(&mut self, mut exchange: Exchange, bytes: Bytes) -> Result<Frame, Malformed> {
        let bytes = if request::is_too_new(exchange.header) { with_unknown_version(&bytes) } else { bytes };
        let bytes = namespace::enter(self.prefixes(&exchange), exchange.header, bytes)?;
        let bytes = if exchange.kind == Some(Request::Credentials) { self.spoil_if_revoked(bytes) } else { bytes };
        let (requests, writes) = (exchange.requests().collect(), mem::take(&mut exchange.outputs));
        let frame = Frame { bytes, kind: exchange.kind, requests, writes, in_order: true, ..Frame::default() };
        if exchange.expects_reply {
            self.weigh(&exchange)?;
            self.unanswered.push_back((exchange, None));
            self.latest_is_unanswered = true;
        }
        Ok(frame)
    }

    fn weigh(&mut self, exchange: &Exchange) -> Result<(), Malformed> {
        self.weight = within(self.weight + exchange.weight(), limits::OUTSTANDING, "the number of open requests")?;
        Ok(())
    }

    fn refuse(&mut self, exchange: Exchange, refusal: Refusal) {
        self.link.process.memo.lock::<Memory>().gaps.note_refused(&exchange.runs);
        self.unanswered.push_back((exchange, Some(refusal)));
    }

    fn pair(&mut self, bytes: Bytes) -> Result<Reply, Malformed> {
        let (exchange, refusal) = self.unanswered.pop_front().ok_or(Malformed::Syntax("a reply has no request"))?;
        self.weight -= exchange.weight();
        let bytes = match refusal {
            None => namespace::leave(self.prefixes(&exchange), exchange.header, bytes)?,
            Some(_) => bytes,
        };
        let reply = reply::read(&self.link, &exchange, bytes, refusal.is_none())?;
        if (exchange.header.key, exchange.header.version) == (ApiKey::SaslHandshake, 0) {
            let handshake: SaslHandshakeResponse = frame::decode(exchange.header, &reply.frame.bytes)?;
            self.bare_tokens = handshake.error_code == 0;
        }
        Ok(reply)
    }
}

impl Protocol for Kafka {
    fn next_request(&mut self, input: &mut BytesMut) -> Result<Option<Frame>, Malformed> {
        while let Some(bytes) = frame::split(input, Sender::Subject)? {
            self.latest_is_unanswered = false;
            if self.bare_tokens {
                return Ok(Some(Self::token(self.spoil_if_revoked(bytes))));
            }
            let exchange = Exchange::begin(&self.link, &bytes[frame::PREFIX..])?;
            let overtaking = self.link.process.memo.lock::<Memory>().gaps.note_sent(&exchange.runs);
            if overtaking.is_empty() || !exchange.expects_reply {
                return self.forward(exchange, bytes).map(Some);
            }
            self.kept_back = within(self.kept_back + 1, limits::ENTRIES, "the number of batches out of order")?;
            exchange.requests().for_each(|request| self.link.record(Wire::Tampered { request }));
            self.weigh(&exchange)?;
            self.refuse(exchange, Refusal::out_of_order(overtaking));
        }
        Ok(None)
    }

    fn next_reply(&mut self, input: &mut BytesMut) -> Result<Option<Reply>, Malformed> {
        if let Some((exchange, Some(refusal))) = self.unanswered.front() {
            return self.pair(refusal::refuse(exchange, refusal)?).map(Some);
        }
        let Some(bytes) = frame::split(input, Sender::Broker)? else { return Ok(None) };
        if !self.bare_tokens {
            return self.pair(bytes).map(Some);
        }
        self.bare_tokens = !reply::completes_login(&bytes[frame::PREFIX..]);
        let events = if self.bare_tokens { Vec::new() } else { vec![Wire::LoginAccepted] };
        Ok(Some(Reply { frame: Frame { events, ..Self::token(bytes) }, ..Reply::default() }))
    }

    fn intercept(&mut self, refusal: Option<i16>) {
        if let Some((exchange, _)) = self.unanswered.pop_back_if(|_| self.latest_is_unanswered) {
            match refusal {
                Some(code) => self.refuse(exchange, Refusal::with(code)),
                None => self.weight -= exchange.weight(),
            }
        }
    }
}

/// The broker must refuse the version itself: before a login it closes a connection that asks again after an answer.
fn with_unknown_version(request: &[u8]) -> Bytes {
    let (key, rest) = request.split_at(frame::PREFIX + size_of::<i16>());
    [key, &i16::MAX.to_be_bytes(), &rest[size_of::<i16>()..]].concat().into()
}
