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
pub(super) enum Body<'a> {
    Fetch(Fetch),
    Produce {
        acks: i16,
        batches: Topics<&'a [u8]>,
    },
    Commit {
        group: String,
        offsets: Topics<i64>,
    },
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
        ApiKey::ApiVersions => kafka::ApiVersionsRequest::VERSIONS,
        ApiKey::ConsumerGroupHeartbeat => kafka::ConsumerGroupHeartbeatRequest::VERSIONS,
        ApiKey::DescribeCluster => kafka::DescribeClusterRequest::VERSIONS,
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
        _ => return None,
    })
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
    if version >= 3 {
        reader.string()?; // transaction
    }
    let (acks, _timeout) = (reader.i16()?, reader.i32()?);
    Ok(Body::Produce { acks, batches: topics(reader, version >= FIRST_WITH_TOPIC_IDS, Reader::bytes)? })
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
    Ok(Body::Commit { group, offsets })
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
