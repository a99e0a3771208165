//! Kafka's length-prefixed frames, and the conversion of replies from and to them.

use bytes::{Bytes, BytesMut};
use kafka_protocol::{
    messages::ResponseHeader,
    protocol::{Decodable, Encodable},
};

use super::{
    legacy,
    request::{self, Header},
};
use crate::rig::tap::{Malformed, Sender, within};

pub(super) const PREFIX: usize = 4;

/// Takes one whole frame off the input, with its prefix.
pub(super) fn split(input: &mut BytesMut, sender: Sender) -> Result<Option<Bytes>, Malformed> {
    let Some(prefix) = input.first_chunk() else { return Ok(None) };
    let size = PREFIX + within(u32::from_be_bytes(*prefix) as usize, sender.max_frame(), "the size of a frame")?;
    if input.len() >= size {
        return Ok(Some(input.split_to(size).freeze()));
    }
    // Room for a large fetch saves copying it as it grows. The subject gets room only for what it really sends.
    if sender == Sender::Broker {
        input.reserve(size - input.len());
    }
    Ok(None)
}

pub(super) fn decode<T: Decodable>(request: Header, frame: &Bytes) -> Result<T, Malformed> {
    let version = known_version(request);
    let mut bytes = legacy::convert(request.key, frame.slice(PREFIX..), request.version, version)?;
    ResponseHeader::decode(&mut bytes, request.key.response_header_version(version))
        .and_then(|_| T::decode(&mut bytes, version))
        .map_err(|error| Malformed::Codec(format!("{:?} v{}: {error}", request.key, request.version)))
}

pub(super) fn encode(request: Header, reply: &impl Encodable) -> Result<Bytes, Malformed> {
    let (mut bytes, version) = (BytesMut::new(), known_version(request));
    ResponseHeader::default()
        .with_correlation_id(request.correlation)
        .encode(&mut bytes, request.key.response_header_version(version))
        .and_then(|()| reply.encode(&mut bytes, version))
        .map_err(|error| Malformed::Codec(format!("{:?} v{}: {error}", request.key, request.version)))?;
    let bytes = legacy::convert(request.key, bytes.freeze(), version, request.version)?;
    Ok([&(bytes.len() as u32).to_be_bytes(), &bytes[..]].concat().into())
}

/// The request's version or, if it is older than any that `kafka-protocol` knows, the oldest of those.
fn known_version(request: Header) -> i16 {
    request::versions(request.key).map_or(request.version, |known| known.min.max(request.version))
}
