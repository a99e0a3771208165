//! Reads the few fields that the tap needs from each Kafka request.

use kafka_protocol::{
    messages::{self as kafka, ApiKey},
    protocol::{Message, VersionRange},
};
use uuid::Uuid;

use super::reader::Reader;
use crate::rig::tap::Malformed;

/// Fetch and Produce name topics by id from this version on.
pub(super) const FIRST_WITH_TOPIC_IDS: i16 = 13;
/// The size of a producer's id and epoch.
pub(super) const PRODUCER_SIZE: usize = 10;
/// FindCoordinator's kind of key.
const TRANSACTION_KEY: u8 = 1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Header {
    pub(super) key: ApiKey,
    pub(super) version: i16,
    pub(super) correlation: i32,
}

/// One of name and id is empty, depending on the version.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct TopicKey {
    pub(super) name: String,
    pub(super) id: Uuid,
}

/// Each topic's partitions, with what the request says about each.
pub(super) type Topics<T> = Vec<(TopicKey, Vec<(i32, T)>)>;

#[derive(Debug, PartialEq)]
pub(super) struct Fetch {
    pub(super) max_wait_ms: i32,
    pub(super) session: i32,
    /// Above 0, the request lists only what has changed in the session.
    pub(super) epoch: i32,
    pub(super) offsets: Topics<i64>,
    pub(super) forgotten: Topics<()>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Produce<'a> {
    pub(super) transaction: String,
    pub(super) acks: i16,
    pub(super) batches: Topics<&'a [u8]>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Body<'a> {
    Fetch(Fetch),
    Produce(Produce<'a>),
    /// An OffsetCommit has no transactional id, and a TxnOffsetCommit has one.
    Commit {
        transaction: String,
        group: String,
        offsets: Topics<i64>,
    },
    /// An InitProducerId. The id is empty for a producer that is only idempotent.
    TransactionsInit {
        transaction: String,
        timeout_ms: i32,
        /// It names the epoch that it has had, and is refused if another producer has taken over since.
        resumes: bool,
    },
    TransactionEnd {
        transaction: String,
        commits: bool,
    },
    /// A FindCoordinator for transactional ids.
    TransactionLookup,
    OffsetLookup {
        groups: Vec<String>,
        partitions: Topics<()>,
    },
    /// Any other request of either group protocol. The generation is 0 where it has none.
    Membership {
        group: String,
        generation: i32,
    },
    /// The classic protocol's request to join, with its timeouts.
    Join {
        group: String,
        session_ms: i32,
        rebalance_ms: i32,
    },
    Unread,
}

/// The versions that `kafka-protocol` knows, for the requests that the tap reads or whose replies it does. The tap
/// follows the older ones too.
///
/// They come from the request types: `ApiKey::valid_versions` promises more than those implement.
pub(crate) fn versions(key: ApiKey) -> Option<VersionRange> {
    Some(match key {
        ApiKey::AddOffsetsToTxn => kafka::AddOffsetsToTxnRequest::VERSIONS,
        ApiKey::AddPartitionsToTxn => kafka::AddPartitionsToTxnRequest::VERSIONS,
        ApiKey::ApiVersions => kafka::ApiVersionsRequest::VERSIONS,
        ApiKey::ConsumerGroupHeartbeat => kafka::ConsumerGroupHeartbeatRequest::VERSIONS,
        ApiKey::DescribeCluster => kafka::DescribeClusterRequest::VERSIONS,
        ApiKey::EndTxn => kafka::EndTxnRequest::VERSIONS,
        ApiKey::Fetch => kafka::FetchRequest::VERSIONS,
        ApiKey::FindCoordinator => kafka::FindCoordinatorRequest::VERSIONS,
        ApiKey::Heartbeat => kafka::HeartbeatRequest::VERSIONS,
        ApiKey::InitProducerId => kafka::InitProducerIdRequest::VERSIONS,
        ApiKey::JoinGroup => kafka::JoinGroupRequest::VERSIONS,
        ApiKey::LeaveGroup => kafka::LeaveGroupRequest::VERSIONS,
        ApiKey::ListOffsets => kafka::ListOffsetsRequest::VERSIONS,
        ApiKey::Metadata => kafka::MetadataRequest::VERSIONS,
        ApiKey::OffsetCommit => kafka::OffsetCommitRequest::VERSIONS,
        ApiKey::OffsetFetch => kafka::OffsetFetchRequest::VERSIONS,
        ApiKey::Produce => kafka::ProduceRequest::VERSIONS,
        ApiKey::SaslAuthenticate => kafka::SaslAuthenticateRequest::VERSIONS,
        ApiKey::SaslHandshake => kafka::SaslHandshakeRequest::VERSIONS,
        ApiKey::SyncGroup => kafka::SyncGroupRequest::VERSIONS,
        ApiKey::TxnOffsetCommit => kafka::TxnOffsetCommitRequest::VERSIONS,
        _ => return None,
    })
}

/// What the sender of an ApiVersions request calls its software or, in the versions before that field, itself.
pub(super) fn client_name(payload: &[u8], version: i16) -> Result<String, Malformed> {
    let mut reader = Reader::new(payload);
    let (_key_version_and_correlation, client_id) = (reader.fixed::<8>()?, reader.string()?);
    reader.flexible = version >= 3;
    reader.skip_tags()?;
    if reader.flexible { reader.string() } else { Ok(client_id) }
}

/// Only ApiVersions can be, since its reply tells the client which versions to use.
pub(super) fn is_too_new(header: Header) -> bool {
    versions(header.key).is_some_and(|known| header.version > known.max)
}

pub(super) fn read<'a>(reader: &mut Reader<'a>) -> Result<(Header, Body<'a>), Malformed> {
    let key = ApiKey::try_from(reader.i16()?).map_err(|_| Malformed::Syntax("this is no Kafka request"))?;
    let header = Header { key, version: reader.i16()?, correlation: reader.i32()? };
    let version = header.version;
    // Any version of ApiVersions is fair: the reply says which to use instead.
    let Some(known) = versions(key).filter(|_| key != ApiKey::ApiVersions) else { return Ok((header, Body::Unread)) };
    if !(0..=known.max).contains(&version) {
        return Err(Malformed::Version { key: key as i16, version });
    }
    // The client id has a classic length in every version.
    reader.string()?;
    reader.flexible = key.request_header_version(version) >= 2;
    reader.skip_tags()?;
    let body = match key {
        ApiKey::Fetch => Body::Fetch(fetch(reader, version)?),
        ApiKey::Produce => produce(reader, version)?,
        ApiKey::OffsetCommit => commit(reader, version)?,
        ApiKey::TxnOffsetCommit => transaction_commit(reader, version)?,
        ApiKey::InitProducerId => {
            let (transaction, timeout_ms) = (reader.string()?, reader.i32()?);
            Body::TransactionsInit { transaction, timeout_ms, resumes: version >= 3 && reader.i64()? >= 0 }
        }
        ApiKey::EndTxn => {
            let (transaction, _producer) = (reader.string()?, reader.take(PRODUCER_SIZE)?);
            Body::TransactionEnd { transaction, commits: reader.fixed()? != [0] }
        }
        ApiKey::FindCoordinator if version >= 1 => {
            if version < 4 {
                reader.string()?; // key
            }
            if reader.fixed()? == [TRANSACTION_KEY] { Body::TransactionLookup } else { Body::Unread }
        }
        ApiKey::OffsetFetch => offset_lookup(reader, version)?,
        ApiKey::JoinGroup => {
            let (group, session_ms) = (reader.string()?, reader.i32()?);
            Body::Join { group, session_ms, rebalance_ms: if version >= 1 { reader.i32()? } else { session_ms } }
        }
        ApiKey::LeaveGroup => Body::Membership { group: reader.string()?, generation: 0 },
        ApiKey::SyncGroup | ApiKey::Heartbeat => {
            Body::Membership { group: reader.string()?, generation: reader.i32()? }
        }
        ApiKey::ConsumerGroupHeartbeat => {
            let (group, _member) = (reader.string()?, reader.string()?);
            Body::Membership { group, generation: reader.i32()? }
        }
        _ => Body::Unread,
    };
    Ok((header, body))
}

fn topic_key(reader: &mut Reader<'_>, by_id: bool) -> Result<TopicKey, Malformed> {
    Ok(if by_id {
        TopicKey { id: Uuid::from_bytes(reader.fixed()?), ..TopicKey::default() }
    } else {
        TopicKey { name: reader.string()?, ..TopicKey::default() }
    })
}

/// Topics whose partitions are structures; `fields` reads what follows the partition's number.
fn topics<'a, T>(
    reader: &mut Reader<'a>,
    by_id: bool,
    fields: impl Fn(&mut Reader<'a>) -> Result<T, Malformed>,
) -> Result<Topics<T>, Malformed> {
    reader.structures(|topic| {
        Ok((topic_key(topic, by_id)?, topic.structures(|partition| Ok((partition.i32()?, fields(partition)?)))?))
    })
}

/// Topics whose partitions are bare numbers.
pub(super) fn bare_topics(reader: &mut Reader<'_>, by_id: bool) -> Result<Topics<()>, Malformed> {
    reader.structures(|topic| Ok((topic_key(topic, by_id)?, topic.array(|partition| Ok((partition.i32()?, ())))?)))
}

fn fetch(reader: &mut Reader<'_>, version: i16) -> Result<Fetch, Malformed> {
    let (by_id, has_sessions) = (version >= FIRST_WITH_TOPIC_IDS, version >= 7);
    reader.skip_if(version <= 14, 4)?; // replica id
    let max_wait_ms = reader.i32()?;
    reader.take(4)?; // least bytes
    reader.skip_if(version >= 3, 4)?; // most bytes
    reader.skip_if(version >= 4, 1)?; // isolation level
    let (session, epoch) = if has_sessions { (reader.i32()?, reader.i32()?) } else { (0, -1) };
    let offsets = topics(reader, by_id, |partition| {
        partition.skip_if(version >= 9, 4)?; // leader epoch
        let offset = partition.i64()?;
        partition.skip_if(version >= 12, 4)?; // last fetched epoch
        partition.skip_if(version >= 5, 8)?; // log start
        partition.take(4)?; // most bytes
        Ok(offset)
    })?;
    let forgotten = if has_sessions { bare_topics(reader, by_id)? } else { Vec::new() };
    Ok(Fetch { max_wait_ms, session, epoch, offsets, forgotten })
}

fn produce<'a>(reader: &mut Reader<'a>, version: i16) -> Result<Body<'a>, Malformed> {
    let transaction = if version >= 3 { reader.string()? } else { String::new() };
    let (acks, _timeout) = (reader.i16()?, reader.i32()?);
    let batches = topics(reader, version >= FIRST_WITH_TOPIC_IDS, Reader::bytes)?;
    Ok(Body::Produce(Produce { transaction, acks, batches }))
}

fn commit<'a>(reader: &mut Reader<'a>, version: i16) -> Result<Body<'a>, Malformed> {
    let group = reader.string()?;
    if version >= 1 {
        let (_generation, _member) = (reader.i32()?, reader.string()?);
    }
    if version >= 7 {
        reader.string()?; // instance id
    }
    reader.skip_if((2..=4).contains(&version), 8)?; // retention
    let offsets = topics(reader, false, |partition| {
        let offset = partition.i64()?;
        partition.skip_if(version >= 6, 4)?; // leader epoch
        partition.skip_if(version == 1, 8)?; // timestamp
        partition.string()?; // metadata
        Ok(offset)
    })?;
    Ok(Body::Commit { transaction: String::new(), group, offsets })
}

fn transaction_commit<'a>(reader: &mut Reader<'a>, version: i16) -> Result<Body<'a>, Malformed> {
    let (transaction, group, _producer) = (reader.string()?, reader.string()?, reader.take(PRODUCER_SIZE)?);
    if version >= 3 {
        let (_generation, _member, _instance) = (reader.i32()?, reader.string()?, reader.string()?);
    }
    let offsets = topics(reader, false, |partition| {
        let offset = partition.i64()?;
        partition.skip_if(version >= 2, 4)?; // leader epoch
        partition.string()?; // metadata
        Ok(offset)
    })?;
    Ok(Body::Commit { transaction, group, offsets })
}

fn offset_lookup<'a>(reader: &mut Reader<'a>, version: i16) -> Result<Body<'a>, Malformed> {
    if version < 8 {
        return Ok(Body::OffsetLookup { groups: vec![reader.string()?], partitions: bare_topics(reader, false)? });
    }
    let groups = reader.structures(|group| {
        let name = group.string()?;
        if version >= 9 {
            let (_member, _epoch) = (group.string()?, group.i32()?);
        }
        bare_topics(group, false).map(|_| name)
    })?;
    Ok(Body::OffsetLookup { groups, partitions: Vec::new() })
}
