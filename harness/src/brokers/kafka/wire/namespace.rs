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
    rig::tap::{Malformed, TapConfig, within},
};

const TOPIC_RESOURCE: i8 = 2;

#[derive(Clone, Copy)]
pub(super) struct Prefixes<'a> {
    /// Of topics and groups. It is empty where their names are the scenario's own already.
    pub(super) names: &'a str,
    pub(super) transactions: &'a str,
}

/// A service may take its topics from Ackid and still have a fixed transactional id, with which its copies in other
/// scenarios would fence it. Without a namespace, the first source has a random name.
pub(super) fn transaction_prefix(config: &TapConfig) -> String {
    config
        .namespace
        .clone()
        .unwrap_or_else(|| config.inputs.sources.iter().take(1).map(|own| format!("{own}.")).collect())
}

/// The newest version in which the tap can rename this request, and its layout, if the tap has to.
pub(super) fn layout_of(key: ApiKey, renames_all: bool) -> Option<(i16, &'static [Field])> {
    layout::of(key).filter(|(_, fields)| renames_all || layout::has_transaction(fields))
}

/// A request, as the broker is to get it.
pub(super) fn enter(prefixes: Prefixes<'_>, header: Header, request: Bytes) -> Result<Bytes, Malformed> {
    let Header { key, version, .. } = header;
    let Some((newest, fields)) = layout_of(key, !prefixes.names.is_empty()) else { return Ok(request) };
    let fields = if prefixes.names.is_empty() { &fields[..1] } else { fields };
    if !(0..=newest).contains(&version) {
        return Err(Malformed::Version { key: key as i16, version });
    }
    let mut input = Reader::new(&request);
    input.take(frame::PREFIX + 8)?;
    input.string()?;
    input.flexible = key.request_header_version(version) >= 2;
    input.skip_tags()?;
    let mut renaming = Renaming { prefixes, version, output: BytesMut::new(), uncopied: &request };
    fields.iter().try_for_each(|field| renaming.pass(&mut input, field))?;
    let Renaming { mut output, uncopied, .. } = renaming;
    if output.is_empty() {
        return Ok(request);
    }
    output.put(uncopied);
    let size = (output.len() - frame::PREFIX) as u32;
    output[..frame::PREFIX].copy_from_slice(&size.to_be_bytes());
    Ok(output.freeze())
}

struct Renaming<'a> {
    prefixes: Prefixes<'a>,
    version: i16,
    output: BytesMut,
    /// The request from the end of the last name on.
    uncopied: &'a [u8],
}

impl<'a> Renaming<'a> {
    fn pass(&mut self, input: &mut Reader<'a>, field: &Field) -> Result<(), Malformed> {
        let Prefixes { names: prefix, transactions } = self.prefixes;
        match *field {
            Field::Fixed(size) => input.take(size).map(drop),
            Field::Text => input.string().map(drop),
            Field::Records => input.bytes().map(drop),
            Field::Name => self.replace(input, |name| format!("{prefix}{name}")),
            Field::Transaction => self.replace(input, |id| format!("{transactions}{id}")),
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
pub(super) fn leave(prefixes: Prefixes<'_>, header: Header, reply: Bytes) -> Result<Bytes, Malformed> {
    let strip = |name: &mut StrBytes| strip_prefix(prefixes.names, name);
    macro_rules! strip {
        ($reply:ident: $list:ident . $($name:tt).+) => {
            edit(header, &reply, |all: &mut kafka::$reply| all.$list.iter_mut().for_each(|one| _ = strip(&mut one.$($name).+)))
        };
    }
    match header.key {
        ApiKey::DescribeTransactions => edit(header, &reply, |all: &mut kafka::DescribeTransactionsResponse| {
            for one in &mut all.transaction_states {
                strip_prefix(prefixes.transactions, &mut one.transactional_id.0);
                one.topics.iter_mut().for_each(|topic| _ = strip(&mut topic.topic.0));
            }
        }),
        _ if prefixes.names.is_empty() => Ok(reply),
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
        ApiKey::DeleteRecords => strip!(DeleteRecordsResponse: topics.name.0),
        ApiKey::DeleteGroups => strip!(DeleteGroupsResponse: results.group_id.0),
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

/// It says whether the name is the subject's own.
fn strip_prefix(prefix: &str, name: &mut StrBytes) -> bool {
    let own = name.strip_prefix(prefix).map(str::to_owned);
    own.map(|own| *name = own.into()).is_some()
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
