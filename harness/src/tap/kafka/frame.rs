//! Kafka's length-prefixed frames, and the conversion of replies from and to them.

use bytes::{Buf, BufMut, Bytes, BytesMut};
use kafka_protocol::{
    messages::ResponseHeader,
    protocol::{Decodable, Encodable},
};

use super::request::Header;
use crate::tap::limits::{Malformed, Sender, within};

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
    let mut bytes = frame.clone();
    bytes.advance(PREFIX);
    ResponseHeader::decode(&mut bytes, request.key.response_header_version(request.version))
        .and_then(|_| T::decode(&mut bytes, request.version))
        .map_err(|error| Malformed::Codec(format!("{:?} v{}: {error}", request.key, request.version)))
}

pub(super) fn encode(request: Header, reply: &impl Encodable) -> Result<Bytes, Malformed> {
    let mut frame = BytesMut::zeroed(PREFIX);
    ResponseHeader::default()
        .with_correlation_id(request.correlation)
        .encode(&mut frame, request.key.response_header_version(request.version))
        .and_then(|()| reply.encode(&mut frame, request.version))
        .map_err(|error| Malformed::Codec(format!("{:?} v{}: {error}", request.key, request.version)))?;
    let size = frame.len() - PREFIX;
    (&mut frame[..PREFIX]).put_uint(size as u64, PREFIX);
    Ok(frame.freeze())
}
