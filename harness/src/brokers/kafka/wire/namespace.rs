//! Puts a prefix before every name on its way to the broker, and takes it off again on the way back.
//!
//! So scenarios with the same fixed names share one Kafka. What members tell each other through their group is
//! opaque to the broker, and keeps the subject's own names.

use std::iter;

use bytes::{BufMut, Bytes, BytesMut};
use kafka_protocol::{
    messages::{self as kafka, ApiKey},
    protocol::{Decodable, Encodable, StrBytes},
};

use super::{
    frame,
    layout::{self, Field},
    reader::Reader,
    request::{FIRST_WITH_TOPIC_IDS, Header},
};
use crate::{
    model::varint,
    rig::tap::{Malformed, within},
};

const TOPIC_RESOURCE: i8 = 2;

/// A request, as the broker is to get it.
pub(super) fn enter(prefix: &str, header: Header, request: Bytes) -> Result<Bytes, Malformed> {
    let Header { key, version, .. } = header;
    let Some((newest, fields)) = layout::of(key) else { return Ok(request) };
    if !(0..=newest).contains(&version) {
        return Err(Malformed::Version { key: key as i16, version });
    }
    let mut input = Reader::new(&request);
    input.take(frame::PREFIX + 8)?;
    input.string()?;
    input.flexible = key.request_header_version(version) >= 2;
    input.skip_tags()?;
    let mut renaming =
        Renaming { prefix, version, output: BytesMut::with_capacity(request.len() + 64), uncopied: &request };
    fields.iter().try_for_each(|field| renaming.pass(&mut input, field))?;
    let Renaming { mut output, uncopied, .. } = renaming;
    output.put(uncopied);
    let size = (output.len() - frame::PREFIX) as u32;
    output[..frame::PREFIX].copy_from_slice(&size.to_be_bytes());
    Ok(output.freeze())
}

struct Renaming<'a> {
    prefix: &'a str,
    version: i16,
    output: BytesMut,
    /// The request from the end of the last name on.
    uncopied: &'a [u8],
}

impl<'a> Renaming<'a> {
    fn pass(&mut self, input: &mut Reader<'a>, field: &Field) -> Result<(), Malformed> {
        let prefix = self.prefix;
        match *field {
            Field::Fixed(size) => input.take(size).map(drop),
            Field::Text => input.string().map(drop),
            Field::Records => input.bytes().map(drop),
            Field::Name => self.replace(input, |name| format!("{prefix}{name}")),
            Field::Pattern => self.replace(input, |pattern| format!(r"\Q{prefix}\E(?:{})", unanchored(pattern))),
            Field::Resource => match i8::from_be_bytes(input.fixed()?) {
                TOPIC_RESOURCE => self.pass(input, &Field::Name),
                _ => self.pass(input, &Field::Text),
            },
            Field::Array(fields) => {
                input.structures(|input| fields.iter().try_for_each(|own| self.pass(input, own))).map(drop)
            }
            Field::List(element) => input.array(|input| self.pass(input, element)).map(drop),
            Field::Since(first, field) if self.version >= first => self.pass(input, field),
            Field::Before(end, field) if self.version < end => self.pass(input, field),
            Field::Since(..) | Field::Before(..) => Ok(()),
        }
    }

    /// An empty or null string stays as it is.
    fn replace(&mut self, input: &mut Reader<'a>, change: impl FnOnce(&str) -> String) -> Result<(), Malformed> {
        let before = &self.uncopied[..self.uncopied.len() - input.rest.len()];
        let old = input.string()?;
        if old.is_empty() {
            return Ok(());
        }
        let new = change(&old);
        let size = within(new.len(), i16::MAX as usize, "the size of a string")?;
        self.output.put(before);
        if input.flexible {
            self.output.put(&*varint(size as u64 + 1));
        } else {
            self.output.put_i16(size as i16);
        }
        self.output.put(new.as_bytes());
        self.uncopied = input.rest;
        Ok(())
    }
}

/// The broker matches whole names, and after the prefix no `^` could match.
fn unanchored(pattern: &str) -> String {
    let previous = iter::once(' ').chain(pattern.chars());
    pattern
        .chars()
        .zip(previous)
        .filter(|&(own, previous)| own != '^' || "[\\".contains(previous))
        .map(|(own, _)| own)
        .collect()
}

/// A reply, as the subject is to get it.
pub(super) fn leave(prefix: &str, header: Header, reply: Bytes) -> Result<Bytes, Malformed> {
    // It says whether the name is the subject's own.
    let strip = |name: &mut StrBytes| {
        let own = name.strip_prefix(prefix).map(str::to_owned);
        own.map(|own| *name = own.into()).is_some()
    };
    macro_rules! strip {
        ($reply:ident: $list:ident . $($name:tt).+) => {
            edit(header, &reply, |all: &mut kafka::$reply| all.$list.iter_mut().for_each(|one| _ = strip(&mut one.$($name).+)))
        };
    }
    match header.key {
        ApiKey::Produce | ApiKey::Fetch if header.version >= FIRST_WITH_TOPIC_IDS => Ok(reply),
        ApiKey::Produce => strip!(ProduceResponse: responses.name.0),
        ApiKey::Fetch => strip!(FetchResponse: responses.topic.0),
        ApiKey::ListOffsets => strip!(ListOffsetsResponse: topics.name.0),
        ApiKey::OffsetCommit => strip!(OffsetCommitResponse: topics.name.0),
        ApiKey::FindCoordinator => strip!(FindCoordinatorResponse: coordinators.key),
        ApiKey::OffsetForLeaderEpoch => strip!(OffsetForLeaderEpochResponse: topics.topic.0),
        ApiKey::AddPartitionsToTxn => strip!(AddPartitionsToTxnResponse: results_by_topic_v3_and_below.name.0),
        ApiKey::TxnOffsetCommit => strip!(TxnOffsetCommitResponse: topics.name.0),
        ApiKey::CreateTopics => strip!(CreateTopicsResponse: topics.name.0),
        ApiKey::CreatePartitions => strip!(CreatePartitionsResponse: results.name.0),
        ApiKey::DescribeConfigs => strip!(DescribeConfigsResponse: results.resource_name),
        ApiKey::IncrementalAlterConfigs => strip!(IncrementalAlterConfigsResponse: responses.resource_name),
        ApiKey::DescribeGroups => strip!(DescribeGroupsResponse: groups.group_id.0),
        ApiKey::DeleteTopics => edit(header, &reply, |all: &mut kafka::DeleteTopicsResponse| {
            all.responses.iter_mut().flat_map(|one| &mut one.name).for_each(|name| _ = strip(&mut name.0));
        }),
        // A subject that lists all topics, to match a pattern, sees only its own.
        ApiKey::Metadata => edit(header, &reply, |all: &mut kafka::MetadataResponse| {
            all.topics.retain_mut(|topic| topic.name.as_mut().is_none_or(|name| name.is_empty() || strip(&mut name.0)));
        }),
        ApiKey::OffsetFetch => edit(header, &reply, |all: &mut kafka::OffsetFetchResponse| {
            all.topics.iter_mut().for_each(|topic| _ = strip(&mut topic.name.0));
            for group in &mut all.groups {
                strip(&mut group.group_id.0);
                group.topics.iter_mut().for_each(|topic| _ = strip(&mut topic.name.0));
            }
        }),
        _ => Ok(reply),
    }
}

fn edit<T: Decodable + Encodable>(
    header: Header,
    reply: &Bytes,
    change: impl FnOnce(&mut T),
) -> Result<Bytes, Malformed> {
    let mut decoded = frame::decode(header, reply)?;
    change(&mut decoded);
    frame::encode(header, &decoded)
}
