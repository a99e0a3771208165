//! Follows one NATS connection: logins, pulls, deliveries, acks and writes.

use std::{collections::VecDeque, mem, sync::Arc};

use bytes::{Bytes, BytesMut};
use serde_json::{Map, Value};

use super::{
    frame::{self, Message, Operation},
    jetstream::{self, Ack, Call, Delivery},
    login,
    subscriptions::Subscriptions,
    survey,
};
use crate::{
    model::{Position, Request, SettlementKind, Wire},
    rig::tap::{Dialect, Frame, Link, Malformed, Protocol, Reply, Sender, limits},
    subject::overlap,
};

/// In lower case. An authentication timeout is not among them: it says nothing about the credentials.
const REJECTIONS: [&str; 3] = ["authorization violation", "authentication revoked", "authentication expired"];
const NO_RESPONDERS: &str = "NATS/1.0 503\r\n\r\n";
const STORE_FAILED: &str =
    r#"{"error":{"code":503,"err_code":10077,"description":"refused by an injected fault"},"stream":"","seq":0}"#;
const DELIVER_SUBJECTS_KEPT: usize = 16;

#[derive(Clone, Copy)]
enum Awaited {
    Settlement(u64),
    Write(Request, u64),
    Consumer,
}

pub(crate) fn dialect() -> Dialect {
    Dialect { ask_for_tls: Some(requiring_tls), ..Dialect::new(Nats::new) }
}

/// Where a process's push consumers deliver.
type DeliverSubjects = Vec<String>;

struct Nats {
    link: Arc<Link>,
    subscriptions: Subscriptions,
    /// By reply subject, oldest first.
    awaited: VecDeque<(String, Awaited)>,
    /// The latest request's kind and reply subject.
    latest: (Option<Request>, Option<String>),
    /// Whether the latest request is the last of `awaited`.
    latest_is_awaited: bool,
    /// Refusals, as the server would have sent them.
    made_up: BytesMut,
    logging_in: bool,
    listening: bool,
}

impl Protocol for Nats {
    fn next_request(&mut self, input: &mut BytesMut) -> Result<Option<Frame>, Malformed> {
        if self.is_unread() {
            return Ok(whole(input));
        }
        let Some((bytes, operation)) = frame::split(input, Sender::Subject)? else { return Ok(None) };
        let mut frame = Frame { bytes, ..Frame::default() };
        let mut reply = None;
        self.latest_is_awaited = false;
        match operation {
            Operation::Connect => {
                login::library(&frame.bytes).into_iter().for_each(|library| self.link.record(Wire::Client { library }));
                self.link.record(Wire::LoginStarted);
                self.logging_in = true;
                let translated = self.link.config().login.as_ref().and_then(|own| login::translate(own, &frame.bytes));
                frame.bytes = translated.unwrap_or(frame.bytes);
                // The server would take anything that overtook it for a failed login.
                (frame.kind, frame.in_order) = (Some(Request::Login), true);
            }
            Operation::Subscribe { subject, sid } => {
                if self.link.process.memo.lock::<DeliverSubjects>().iter().any(|pushed| overlap(&subject, pushed)) {
                    self.listen().into_iter().for_each(|event| self.link.record(event));
                }
                self.subscriptions.add(sid, subject)?;
            }
            Operation::Unsubscribe { sid, after } => self.subscriptions.remove(&sid, after),
            Operation::Message(message) => {
                self.published(&message, &mut frame);
                reply = message.reply;
            }
            _ => {}
        }
        self.latest = (frame.kind, reply);
        Ok(Some(frame))
    }

    fn next_reply(&mut self, input: &mut BytesMut) -> Result<Option<Reply>, Malformed> {
        if self.is_unread() {
            return Ok(whole(input).map(|frame| Reply { frame, ..Reply::default() }));
        }
        let real = self.made_up.is_empty();
        let input = if real { input } else { &mut self.made_up };
        let Some((bytes, operation)) = frame::split(input, Sender::Broker)? else { return Ok(None) };
        let mut reply = Reply { frame: Frame { bytes, ..Frame::default() }, ..Reply::default() };
        let frame = &mut reply.frame;
        match operation {
            Operation::Info(json) => frame.bytes = without_addresses(&json)?.unwrap_or(frame.bytes.clone()),
            Operation::Pong if mem::take(&mut self.logging_in) => {
                (frame.kind, frame.events) = (Some(Request::Login), vec![Wire::LoginAccepted]);
            }
            Operation::Error(text) if REJECTIONS.iter().any(|rejection| text.contains(rejection)) => {
                frame.kind = mem::take(&mut self.logging_in).then_some(Request::Login);
                frame.events.push(Wire::LoginRejected);
            }
            Operation::Error(text) if text.contains("permissions violation") => frame.events.push(Wire::Denied),
            Operation::Message(message) => self.received(&message, &mut reply),
            _ => {}
        }
        reply.frame.kind = reply.frame.kind.filter(|_| real);
        Ok(Some(reply))
    }

    fn intercept(&mut self, refusal: Option<i16>) {
        match refusal.and_then(|_| self.refusal()) {
            Some(refusal) => self.made_up.extend_from_slice(refusal.as_bytes()),
            None if self.latest_is_awaited => drop(self.awaited.pop_back()),
            None => {}
        }
    }
}

impl Nats {
    fn new(link: Arc<Link>) -> Self {
        Self {
            link,
            subscriptions: Subscriptions::default(),
            awaited: VecDeque::new(),
            latest: (None, None),
            latest_is_awaited: false,
            made_up: BytesMut::new(),
            logging_in: false,
            listening: false,
        }
    }

    /// In bulk, nothing is left to learn once the subject asks for work.
    fn is_unread(&self) -> bool {
        self.listening && self.link.config().bulk
    }

    fn published(&mut self, message: &Message, frame: &mut Frame) {
        let link = Arc::clone(&self.link);
        let config = link.config();
        if config.surveys {
            survey::note_names(&link, message);
        }
        if let Some(delivery) = Delivery::of(&message.subject, &config.inputs) {
            self.acknowledged(delivery.position, message, frame);
        } else if let Some(call) = Call::of(&message.subject, &config.inputs) {
            match call {
                Call::Describe => self.expect(message, Awaited::Consumer),
                Call::Pull => {
                    frame.kind = Some(Request::Fetch);
                    let events = jetstream::expiry(&message.body).into_iter().chain(self.listen());
                    events.for_each(|event| link.record(event));
                }
            }
        } else if config.dead_letter.as_ref().is_some_and(|destination| overlap(destination, &message.subject)) {
            let content = config.catalogue.letter(&message.body, None, message.headers());
            let request = link.record_request(|request| Wire::DeadLetterSent { request, content, unreplicated: false });
            self.written(Request::DeadLetter, request, message, frame);
        } else if config.inputs.retry.contains(&message.subject) {
            let content = config.catalogue.copy(&message.body, None, message.headers());
            let request = link.record_request(|request| Wire::ForwardSent { request, content });
            self.written(Request::Forward, request, message, frame);
        } else if !config.bulk && config.output.as_ref().is_some_and(|output| overlap(output, &message.subject)) {
            self.output(message, frame);
        }
    }

    fn output(&mut self, message: &Message, frame: &mut Frame) {
        let messages = self.link.config().catalogue.named_by(&message.body, None, message.headers());
        if messages.is_empty() {
            return;
        }
        let request = self.link.record_request(|request| {
            frame.writes.push((request, messages.clone()));
            Wire::OutputSent { request, messages, blind: message.reply.is_none() }
        });
        self.written(Request::Output, request, message, frame);
    }

    fn written(&mut self, kind: Request, request: u64, message: &Message, frame: &mut Frame) {
        (frame.kind, frame.requests) = (Some(kind), vec![request]);
        self.expect(message, Awaited::Write(kind, request));
    }

    fn acknowledged(&mut self, position: Position, message: &Message, frame: &mut Frame) {
        let Some(ack) = Ack::of(&message.body) else { return };
        let Position { partition, offset } = position;
        let kind = match ack {
            Ack::Done | Ack::Next => SettlementKind::Ack,
            Ack::Term => SettlementKind::Term,
            Ack::Progress => return self.link.record(Wire::InProgress { partition, offset }),
            Ack::Nak(delay) => {
                let delay_ms = u64::try_from(delay.as_millis()).unwrap_or(u64::MAX);
                return self.link.record(Wire::Nak { partition, offset, delay_ms });
            }
        };

        let request = self.link.record_request(|request| Wire::SettlementSent { request, position, kind });
        (frame.kind, frame.requests) = (Some(Request::Settlement), vec![request]);
        // What comes back for +NXT is the next message, not a confirmation.
        if ack != Ack::Next {
            self.expect(message, Awaited::Settlement(request));
        }
    }

    fn expect(&mut self, message: &Message, awaited: Awaited) {
        let Some(reply) = message.reply.clone() else { return };
        if self.awaited.len() == limits::ENTRIES {
            self.awaited.pop_front();
        }
        self.awaited.push_back((reply, awaited));
        self.latest_is_awaited = true;
    }

    fn received(&mut self, message: &Message, reply: &mut Reply) {
        self.subscriptions.count_message(&message.sid);
        let ack_subject = message.reply.as_deref().unwrap_or_default();
        if let Some(Delivery { position: first, count }) = Delivery::of(ack_subject, &self.link.config().inputs) {
            let delivered = Wire::Delivered { first, last: first.offset, count, requested: self.link.opened };
            reply.frame.kind = Some(Request::Fetch);
            reply.frame.events.extend(self.listen().into_iter().chain([delivered]));
            return;
        }
        let index = self.awaited.iter().position(|(subject, _)| *subject == message.subject);
        let Some((_, awaited)) = index.and_then(|index| self.awaited.remove(index)) else { return };
        let status = message.status().map(|status| format!("status {status}"));
        match awaited {
            Awaited::Settlement(request) => {
                reply.frame.kind = Some(Request::Settlement);
                reply.answer(request, status);
            }
            Awaited::Write(kind, request) => {
                let placed = jetstream::published_at(&message.body, &self.link.config().inputs);
                if let Some(position) = placed.filter(|_| kind == Request::Forward) {
                    self.link.record(Wire::ForwardPlaced { request, position });
                }
                if kind == Request::DeadLetter && jetstream::is_duplicate(&message.body) {
                    self.link.record(Wire::Deduplicated { request });
                }
                reply.frame.kind = Some(kind);
                reply.answer(request, status.or_else(|| jetstream::publish_refusal(&message.body)));
            }
            Awaited::Consumer => self.described(&message.body, &mut reply.frame.events),
        }
    }

    fn described(&mut self, body: &[u8], events: &mut Vec<Wire>) {
        let Some((consumer, deliver_subject)) = jetstream::consumer(body) else { return };
        events.extend(consumer);
        events.extend(jetstream::durability(body, &self.link.process.group, self.link.config().upstream.len()));
        let Some(subject) = deliver_subject else { return };
        if self.subscriptions.sid_for(&subject).is_some() {
            events.extend(self.listen());
        }
        let mut known = self.link.process.memo.lock::<DeliverSubjects>();
        known.retain(|other| *other != subject);
        known.insert(0, subject);
        known.truncate(DELIVER_SUBJECTS_KEPT);
    }

    /// The event, the first time only.
    fn listen(&mut self) -> Option<Wire> {
        (!mem::replace(&mut self.listening, true)).then_some(Wire::Listening)
    }

    /// `None` when nobody listens for an answer to the latest request.
    fn refusal(&self) -> Option<String> {
        let (kind, reply) = &self.latest;
        if *kind == Some(Request::Login) {
            return Some("-ERR 'Authorization Violation'\r\n".to_owned());
        }
        let reply = reply.as_deref()?;
        let sid = self.subscriptions.sid_for(reply)?;
        Some(match kind {
            Some(Request::DeadLetter | Request::Forward | Request::Output) => {
                format!("MSG {reply} {sid} {}\r\n{STORE_FAILED}\r\n", STORE_FAILED.len())
            }
            _ => format!("HMSG {reply} {sid} {0} {0}\r\n{NO_RESPONDERS}\r\n", NO_RESPONDERS.len()),
        })
    }
}

fn whole(input: &mut BytesMut) -> Option<Frame> {
    (!input.is_empty()).then(|| Frame { bytes: input.split().freeze(), in_order: true, ..Frame::default() })
}

/// The INFO line without the addresses that would lead around the tap, if it has any.
fn without_addresses(json: &[u8]) -> Result<Option<Bytes>, Malformed> {
    let (info, found) = read_info(json)?;
    Ok(found.then(|| info_line(info)))
}

fn requiring_tls(line: &[u8]) -> Option<Bytes> {
    let (mut info, _) = read_info(line.strip_prefix(b"INFO")?).ok()?;
    info.insert("tls_required".to_owned(), true.into());
    Some(info_line(info))
}

/// Leaves out the other servers' addresses, and tells whether there were any.
fn read_info(json: &[u8]) -> Result<(Map<String, Value>, bool), Malformed> {
    let mut info: Map<String, Value> =
        serde_json::from_slice(json).map_err(|_| Malformed::Syntax("INFO is not a JSON object"))?;
    let found = info.remove("connect_urls").is_some() | info.remove("ws_connect_urls").is_some();
    Ok((info, found))
}

fn info_line(info: Map<String, Value>) -> Bytes {
    format!("INFO {}\r\n", Value::Object(info)).into()
}
