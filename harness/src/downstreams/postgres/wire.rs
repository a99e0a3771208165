//! Follows one connection to PostgreSQL. The subject's bytes pass unread, so its driver and its SQL do not matter.

use std::{mem, sync::Arc};

use bytes::{Bytes, BytesMut};
use futures::FutureExt;
use postgres_protocol::message::backend::{Header, Message};
use tokio::sync::{mpsc::UnboundedSender, oneshot};

use super::sign::{Report, Sign};
use crate::{
    model::Request,
    rig::tap::{Frame, Link, Malformed, Protocol, Reply, Sender, Wait, within},
};

/// SSLRequest and GSSENCRequest, which the tap declines.
const ENCRYPTION: [[u8; 8]; 2] = [[0, 0, 0, 8, 4, 210, 22, 47], [0, 0, 0, 8, 4, 210, 22, 48]];
const UNREADABLE: Malformed = Malformed::Syntax("this is no PostgreSQL message");

pub(super) struct Postgres {
    link: Arc<Link>,
    signs: UnboundedSender<Sign>,
    has_started: bool,
    must_decline: bool,
    /// A message's row was written since the connection was last outside a transaction.
    has_written: bool,
    is_committing: bool,
    wait: Option<Wait>,
}

impl Postgres {
    pub(super) fn new(link: Arc<Link>, signs: UnboundedSender<Sign>) -> Self {
        let (has_started, must_decline, has_written, is_committing, wait) = Default::default();
        Self { link, signs, has_started, must_decline, has_written, is_committing, wait }
    }

    fn read(&mut self, message: Message, frame: &mut Frame) {
        match message {
            Message::BackendKeyData(key) => self.tell(Sign::Backend(key.process_id())),
            Message::NoticeResponse(notice) => {
                let report = Report::read(notice.fields());
                if report.is_from_a_trigger() {
                    frame.bytes.clear();
                    report.as_trigger_sign(&self.link.config().catalogue).into_iter().for_each(|sign| self.tell(sign));
                }
            }
            Message::ErrorResponse(error) => self.tell(Report::read(error.fields()).as_failure()),
            Message::CommandComplete(_) if self.is_committing => self.reach_boundary(frame),
            Message::ReadyForQuery(ready) if ready.status() == b'I' && mem::take(&mut self.has_written) => {
                self.reach_boundary(frame)
            }
            _ => {}
        }
    }

    fn reach_boundary(&mut self, frame: &mut Frame) {
        frame.kind = mem::take(&mut self.is_committing).then_some(Request::Commit);
        let (recorded, wait) = oneshot::channel();
        self.tell(Sign::Boundary(recorded));
        self.wait = Some(wait.map(drop).boxed());
    }

    fn tell(&mut self, sign: Sign) {
        match &sign {
            Sign::Row(_) => self.has_written = true,
            Sign::Question(question) => self.is_committing = question.at_commit && self.has_written,
            Sign::Failure(_) => self.is_committing = false,
            _ => {}
        }
        // The session is over only if the connection is.
        let _ = self.signs.send(sign);
    }
}

impl Protocol for Postgres {
    fn next_request(&mut self, input: &mut BytesMut) -> Result<Option<Frame>, Malformed> {
        if !self.has_started {
            let Some(first) = input.first_chunk() else { return Ok(None) };
            if ENCRYPTION.contains(first) {
                self.must_decline = true;
                input.clear();
                return Ok(None);
            }
            self.has_started = true;
        }
        Ok((!input.is_empty()).then(|| Frame::opaque(input.split().freeze())))
    }

    fn next_reply(&mut self, input: &mut BytesMut) -> Result<Option<Reply>, Malformed> {
        if mem::take(&mut self.must_decline) {
            return Ok(Some(Reply { frame: Frame::opaque(Bytes::from_static(b"N")), refusals: Vec::new() }));
        }
        let Some(header) = Header::parse(input).map_err(|_| UNREADABLE)? else { return Ok(None) };
        let length = within(1 + header.len() as usize, Sender::Broker.max_frame(), "the size of a message")?;
        if input.len() < length {
            return Ok(None);
        }
        let mut frame = Frame::opaque(input.split_to(length).freeze());
        if b"KNECZ".contains(&header.tag())
            && let Ok(Some(message)) = Message::parse(&mut frame.bytes[..].into())
        {
            self.read(message, &mut frame);
        }
        Ok(Some(Reply { frame, refusals: Vec::new() }))
    }

    fn intercept(&mut self, _: Option<i16>) {}

    fn take_wait(&mut self) -> Option<Wait> {
        self.wait.take()
    }
}
