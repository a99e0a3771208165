//! Cuts the NATS client protocol into operations, as leniently as the server does.

use bytes::{Bytes, BytesMut};

use crate::rig::tap::{Malformed, Sender, within};

const BAD_ARGUMENTS: Malformed = Malformed::Syntax("a NATS operation has the wrong arguments");

#[derive(Debug, PartialEq)]
pub(super) enum Operation {
    /// Its options are not kept: they hold the password.
    Connect,
    Info(Bytes),
    /// PUB, HPUB, MSG or HMSG.
    Message(Message),
    Subscribe {
        subject: String,
        sid: String,
    },
    Unsubscribe {
        sid: String,
        after: Option<usize>,
    },
    Pong,
    Error(String),
    /// PING or +OK.
    Other,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Message {
    pub(super) subject: String,
    /// Empty in what the subject publishes.
    pub(super) sid: String,
    pub(super) reply: Option<String>,
    head: Bytes,
    pub(super) body: Bytes,
}

impl Message {
    pub(super) fn headers(&self) -> impl Iterator<Item = (&str, &[u8])> {
        headers_in(&self.head)
    }

    /// The code and description after the header version, such as `503`.
    pub(super) fn status(&self) -> Option<String> {
        let status = self.head.split(|byte| *byte == b'\n').next()?.strip_prefix(b"NATS/1.0")?.trim_ascii();
        (!status.is_empty()).then(|| String::from_utf8_lossy(status).into_owned())
    }
}

pub(in crate::brokers::nats) fn headers_in(block: &[u8]) -> impl Iterator<Item = (&str, &[u8])> {
    block.split(|byte| *byte == b'\n').skip(1).filter_map(|line| {
        let colon = line.iter().position(|byte| *byte == b':')?;
        Some((str::from_utf8(&line[..colon]).ok()?, line[colon + 1..].trim_ascii()))
    })
}

fn verbs(sender: Sender) -> &'static [&'static str] {
    match sender {
        Sender::Subject => &["PUB", "HPUB", "SUB", "UNSUB", "PING", "PONG", "CONNECT", "+OK", "-ERR"],
        Sender::Broker => &["MSG", "HMSG", "PING", "PONG", "INFO", "+OK", "-ERR"],
    }
}

/// Takes one whole operation off the input, with its bytes.
pub(super) fn split(input: &mut BytesMut, sender: Sender) -> Result<Option<(Bytes, Operation)>, Malformed> {
    let begins = |verb: &&str| verb.bytes().zip(input.iter()).all(|(own, byte)| own == byte.to_ascii_uppercase());
    let verb = verbs(sender).iter().copied().find(begins).ok_or(Malformed::Syntax("this is no NATS operation"))?;
    let limit = sender.max_control_line();
    let newline = input.iter().take(limit + 1).position(|byte| *byte == b'\n');
    within(newline.unwrap_or(input.len()), limit, "the size of a control line")?;
    let Some(newline) = newline else { return Ok(None) };
    let line = String::from_utf8_lossy(&input[verb.len()..newline]);
    let arguments: Vec<_> = line.split([' ', '\t', '\r']).filter(|argument| !argument.is_empty()).collect();
    let operation = match (verb, arguments.as_slice()) {
        ("CONNECT", _) => Operation::Connect,
        ("INFO", _) => Operation::Info(Bytes::copy_from_slice(line.as_bytes())),
        ("PONG", _) => Operation::Pong,
        ("PING" | "+OK", _) => Operation::Other,
        ("-ERR", _) => Operation::Error(line.to_ascii_lowercase()),
        _ if !line.starts_with([' ', '\t']) => return Err(BAD_ARGUMENTS),
        ("SUB", &[subject, sid] | &[subject, _, sid]) => {
            Operation::Subscribe { subject: subject.to_owned(), sid: sid.to_owned() }
        }
        ("UNSUB", &[sid]) => Operation::Unsubscribe { sid: sid.to_owned(), after: None },
        ("UNSUB", &[sid, after]) => Operation::Unsubscribe { sid: sid.to_owned(), after: after.parse().ok() },
        ("SUB" | "UNSUB", _) => return Err(BAD_ARGUMENTS),
        _ => {
            let (mut message, head, total) = envelope(&arguments, sender, verb.starts_with('H'))?;
            let (start, end) = (newline + 1, newline + 1 + total);
            let Some(terminator) = input.get(end..end + 2) else { return Ok(None) };
            if terminator != b"\r\n" {
                return Err(Malformed::Syntax("a NATS payload does not have its stated size"));
            }
            let bytes = input.split_to(end + 2).freeze();
            (message.head, message.body) = (bytes.slice(start..start + head), bytes.slice(start + head..end));
            return Ok(Some((bytes, Operation::Message(message))));
        }
    };
    Ok(Some((input.split_to(newline + 1).freeze(), operation)))
}

/// A message's addresses, the size of its headers, and its whole size.
fn envelope(arguments: &[&str], sender: Sender, has_headers: bool) -> Result<(Message, usize, usize), Malformed> {
    let mut arguments = arguments.iter().copied();
    let mut size = || arguments.next_back().and_then(|size| size.parse::<usize>().ok()).ok_or(BAD_ARGUMENTS);
    let total = within(size()?, sender.max_frame(), "the size of a frame")?;
    let head = if has_headers { size()? } else { 0 };
    let mut names = arguments.map(str::to_owned);
    let subject = names.next().ok_or(BAD_ARGUMENTS)?;
    let sid = if sender == Sender::Broker { names.next().ok_or(BAD_ARGUMENTS)? } else { String::new() };
    let reply = names.next();
    if head > total || names.next().is_some() {
        return Err(BAD_ARGUMENTS);
    }
    Ok((Message { subject, sid, reply, ..Message::default() }, head, total))
}
