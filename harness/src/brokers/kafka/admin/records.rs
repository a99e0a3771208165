//! Encodes a record batch. The protocol library's own encoder keeps headers in a map, and so cannot repeat a name.

use std::time::SystemTime;

use bytes::{BufMut, Bytes, BytesMut};
use kafka_protocol::{
    compression::{self, Compressor},
    records::{NO_PARTITION_LEADER_EPOCH, NO_PRODUCER_EPOCH, NO_PRODUCER_ID, NO_SEQUENCE},
};

use crate::{
    brokers::{
        kafka::wire::batch::{Stamp, TRANSACTIONAL},
        request::Outgoing,
    },
    model::{Codec, Timestamp, varint},
    rig::{Context, Result},
};

const FORMAT: u8 = 2;
/// The leader epoch, the format and the checksum.
const UNCHECKED_BYTES: usize = 9;

pub(super) fn encode(messages: &[&Outgoing], codec: Option<Codec>, stamp: Option<Stamp>) -> Result<Bytes> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64;
    let time = |message: &&Outgoing| match message.timestamp {
        Timestamp::Now => now,
        Timestamp::Ahead(lead) => now + lead,
        Timestamp::At(time) => time,
    };
    let (first, latest) = (messages.first().map_or(now, time), messages.iter().map(time).max().unwrap_or(now));
    let anonymous =
        Stamp { producer: (NO_PRODUCER_ID, NO_PRODUCER_EPOCH), sequence: NO_SEQUENCE, is_transactional: false };
    let Stamp { producer: (id, epoch), sequence, is_transactional } = stamp.unwrap_or(anonymous);

    let mut checked = BytesMut::new();
    checked.put_i16(codec.map_or(0, code_of) | if is_transactional { TRANSACTIONAL } else { 0 });
    checked.put_i32(messages.len() as i32 - 1);
    [first, latest, id].into_iter().for_each(|number| checked.put_i64(number));
    checked.put_i16(epoch);
    checked.put_i32(sequence);
    checked.put_i32(messages.len() as i32);
    let records = |plain: &mut BytesMut| {
        (0..)
            .zip(messages)
            .for_each(|(index, message)| put_bytes(plain, Some(&record(message, index, time(message) - first))));
        Ok(())
    };
    match codec {
        None => compression::None::compress(&mut checked, records),
        Some(Codec::Gzip) => compression::Gzip::compress(&mut checked, records),
        Some(Codec::Snappy) => compression::Snappy::compress(&mut checked, records),
        Some(Codec::Lz4) => compression::Lz4::compress(&mut checked, records),
        Some(Codec::Zstd) => compression::Zstd::compress(&mut checked, records),
    }
    .to("compress a record batch")?;

    let mut batch = BytesMut::new();
    batch.put_i64(0);
    batch.put_i32((UNCHECKED_BYTES + checked.len()) as i32);
    batch.put_i32(NO_PARTITION_LEADER_EPOCH);
    batch.put_u8(FORMAT);
    batch.put_u32(crc32c::crc32c(&checked));
    batch.put(checked);
    Ok(batch.freeze())
}

fn record(message: &Outgoing, offset_delta: i64, time_delta: i64) -> BytesMut {
    // It begins with attributes, of which there are none.
    let mut record = BytesMut::zeroed(1);
    put_number(&mut record, time_delta);
    put_number(&mut record, offset_delta);
    put_bytes(&mut record, message.key.as_deref());
    put_bytes(&mut record, message.body.as_deref());
    put_number(&mut record, message.headers.len() as i64);
    for (name, value) in &message.headers {
        put_bytes(&mut record, Some(name.as_bytes()));
        put_bytes(&mut record, value.as_deref());
    }
    record
}

/// With its sign in the lowest bit.
fn put_number(output: &mut BytesMut, number: i64) {
    output.put_slice(&varint((number << 1 ^ number >> 63).cast_unsigned()));
}

fn put_bytes(output: &mut BytesMut, bytes: Option<&[u8]>) {
    put_number(output, bytes.map_or(-1, |bytes| bytes.len() as i64));
    output.put_slice(bytes.unwrap_or_default());
}

fn code_of(codec: Codec) -> i16 {
    match codec {
        Codec::Gzip => 1,
        Codec::Snappy => 2,
        Codec::Lz4 => 3,
        Codec::Zstd => 4,
    }
}
