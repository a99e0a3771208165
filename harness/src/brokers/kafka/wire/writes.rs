//! Records the dead letters, forwards and outputs of a Produce. One request may carry them all.

use std::cell::Cell;

use super::{
    batch::{self, Unpacker},
    exchange::{Exchange, enlist, map},
    request::Produce,
    sequences::Run,
    topics::name_of,
};
use crate::{
    model::{Content, Kept, MessageId, Request, Usage, Weakness, Wire},
    rig::tap::{Link, Malformed, TapConfig},
};

/// `acks=all`.
const ALL_REPLICAS: i16 = -1;

/// A record, by where it goes.
enum Written {
    Letter(Content),
    Forward(Content),
    Output(Vec<MessageId>),
    /// Only a survey reads these.
    Elsewhere(Option<MessageId>),
}

impl Written {
    fn read(config: &TapConfig, kind: Option<Request>, body: &[u8], key: &[u8], headers: &[(&str, &[u8])]) -> Self {
        let (catalogue, key, headers) = (&config.catalogue, Some(key), headers.iter().copied());
        match kind {
            Some(Request::DeadLetter) => Self::Letter(catalogue.letter(body, key, headers)),
            Some(Request::Forward) => Self::Forward(catalogue.copy(body, key, headers)),
            Some(_) => Self::Output(catalogue.named_by(body, key, headers)),
            None => Self::Elsewhere(catalogue.letter(body, key, headers).id),
        }
    }

    fn message(&self) -> Option<MessageId> {
        match self {
            Self::Letter(content) | Self::Forward(content) => content.id,
            Self::Output(messages) => messages.first().copied(),
            Self::Elsewhere(message) => *message,
        }
    }
}

impl Exchange {
    pub(super) fn produce(&mut self, link: &Link, produce: Produce<'_>) -> Result<(), Malformed> {
        let Produce { transaction, acks, batches } = produce;
        let (config, mut unpacker, mut failure) = (link.config(), Unpacker::default(), None);
        self.expects_reply = acks != 0;
        let partitions = map(batches, |topic, partition, batches| {
            let (name, stamp) = (name_of(link, &topic.name, topic.id), batch::stamp(batches));
            let kind = kind_of(config, &name);
            self.runs.extend(stamp.map(|stamp| (Run::new(topic, partition, stamp), stamp.sequence)));
            let read =
                |body: &[u8], key: &[u8], headers: &[(&str, &[u8])]| Written::read(config, kind, body, key, headers);
            let is_read = failure.is_none() && (kind.is_some() && !config.bulk || config.surveys);
            let records = if is_read { unpacker.contents(batches, &read) } else { Ok(Vec::new()) };
            let is_enlisted = stamp.is_some_and(|stamp| stamp.is_transactional);
            (name, kind, is_enlisted, records.map_err(|error| failure = Some(error)).unwrap_or_default())
        });
        // Nothing is recorded of a request that will not be forwarded for being malformed.
        failure.map_or(Ok(()), Err)?;
        let mut kinds = Vec::new();
        self.topics = map(partitions, |_, _, (name, kind, is_enlisted, records)| {
            let transaction = if is_enlisted { &transaction } else { "" };
            let mut requests = Vec::new();
            for record in records {
                link.note_name(Usage::Writes, &name, record.message());
                requests.extend(self.record(link, record, acks).inspect(|&request| enlist(link, request, transaction)));
            }
            kind.iter().filter(|_| !requests.is_empty()).for_each(|&kind| link.record(durability(kind, acks)));
            kinds.extend(kind.filter(|kind| !requests.is_empty() && !kinds.contains(kind)));
            requests
        });
        // A frame has one kind, and a fault that is aimed at any of these must find it.
        self.kind = kinds.iter().find(|&&kind| is_aimed_at(link, kind)).or(kinds.first()).copied();
        Ok(())
    }

    fn record(&mut self, link: &Link, record: Written, acks: i16) -> Option<u64> {
        let (unreplicated, blind) = (acks != ALL_REPLICAS, acks == 0);
        Some(match record {
            Written::Letter(content) => {
                link.record_request(|request| Wire::DeadLetterSent { request, content, unreplicated })
            }
            Written::Forward(content) => link.record_request(|request| Wire::ForwardSent { request, content }),
            Written::Output(messages) if !messages.is_empty() => link.record_request(|request| {
                self.outputs.push((request, messages.clone()));
                Wire::OutputSent { request, messages, blind }
            }),
            Written::Output(_) | Written::Elsewhere(_) => return None,
        })
    }
}

fn kind_of(config: &TapConfig, topic: &String) -> Option<Request> {
    if config.dead_letter.as_ref() == Some(topic) {
        Some(Request::DeadLetter)
    } else if config.inputs.retry.contains(topic) {
        Some(Request::Forward)
    } else {
        (config.output.as_ref() == Some(topic)).then_some(Request::Output)
    }
}

/// It declines every fault that it is offered, so none is used up.
fn is_aimed_at(link: &Link, kind: Request) -> bool {
    let is_offered = Cell::new(false);
    link.claim(kind, |_| {
        is_offered.set(true);
        false
    });
    is_offered.get()
}

fn durability(kind: Request, acks: i16) -> Wire {
    let of = match kind {
        Request::DeadLetter => Kept::DeadLetter,
        Request::Forward => Kept::Forward,
        _ => Kept::Output,
    };
    let weakness = match acks {
        ALL_REPLICAS => None,
        0 => Some(Weakness::Unconfirmed),
        _ => Some(Weakness::OneNode),
    };
    Wire::Durability { of, weakness }
}
