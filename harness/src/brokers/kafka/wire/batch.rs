//! Reads record batches: the offsets of fetched ones, and the records of those that the subject writes.

use std::{borrow::Cow, io::Read};

use super::reader::Reader;
use crate::rig::tap::{Malformed, limits, within};

const CORRUPT: Malformed = Malformed::Syntax("a Kafka record batch is corrupt");
/// Java's snappy stream starts with this and two version numbers.
const XERIAL_MAGIC: &[u8] = b"\x82SNAPPY\0";

pub(crate) const TRANSACTIONAL: i16 = 0b1_0000;
const CONTROL: i16 = 0b10_0000;
/// What follows the version in a control record's key.
const COMMIT_MARKER: &[u8] = &[0, 1];

/// What an idempotent producer puts on a batch.
#[derive(Clone, Copy)]
pub(crate) struct Stamp {
    /// Its id and epoch.
    pub(crate) producer: (i64, i16),
    pub(crate) sequence: i32,
    pub(crate) is_transactional: bool,
}

struct Batch<'a> {
    first: i64,
    last: i64,
    codec: i16,
    layout: Layout<'a>,
    payload: &'a [u8],
}

enum Layout<'a> {
    Records {
        count: i32,
        stamp: Stamp,
        is_control: bool,
    },
    /// Formats 0 and 1, of clients before Kafka 0.11. The payload is one value or, compressed, further messages.
    Message {
        key: &'a [u8],
    },
}

impl<'a> Batch<'a> {
    fn read(batches: &mut Reader<'a>) -> Result<Self, Malformed> {
        let offset = batches.i64()?;
        let mut batch = Reader::new(batches.bytes()?);
        // The leader epoch, or in the old formats the checksum.
        let [_, _, _, _, format] = batch.fixed()?;
        if format < 2 {
            let [attributes] = batch.fixed()?;
            batch.skip_if(format == 1, 8)?; // timestamp
            let (codec, layout) = (i16::from(attributes & 0b111), Layout::Message { key: batch.bytes()? });
            // A compressed message has the offset of the last one inside it.
            let first = if codec == 0 { offset } else { 0 };
            return Ok(Self { first, last: offset, codec, layout, payload: batch.bytes()? });
        }
        let (2, _checksum) = (format, batch.i32()?) else { return Err(CORRUPT) };
        let attributes = batch.i16()?;
        let last = offset.saturating_add(batch.i32()?.into());
        batch.take(16)?; // two timestamps
        let (producer, sequence) = ((batch.i64()?, batch.i16()?), batch.i32()?);
        let stamp = Stamp { producer, sequence, is_transactional: attributes & TRANSACTIONAL != 0 };
        let layout = Layout::Records { count: batch.i32()?, stamp, is_control: attributes & CONTROL != 0 };
        Ok(Self { first: offset, last, codec: attributes & 0b111, layout, payload: batch.rest })
    }
}

/// The first and last offset of the whole batches. The broker may cut the last one short.
pub(super) fn offsets(batches: &[u8]) -> Option<(i64, i64)> {
    let mut reader = Reader::new(batches);
    let spans = std::iter::from_fn(|| Batch::read(&mut reader).ok()).map(|batch| (batch.first, batch.last));
    spans.reduce(|(first, _), (_, last)| (first, last))
}

/// That of the first batch. A broker takes no second one for a partition from such a producer.
pub(super) fn stamp(batches: &[u8]) -> Option<Stamp> {
    match Batch::read(&mut Reader::new(batches)).ok()?.layout {
        Layout::Records { stamp, .. } if stamp.producer.0 >= 0 => Some(stamp),
        _ => None,
    }
}

/// Takes a record's value, key and headers.
pub(crate) type Describe<'a, T> = &'a dyn Fn(&[u8], &[u8], &[(&str, &[u8])]) -> T;

/// A batch of a log.
pub(crate) struct Stored<T> {
    pub(crate) last: i64,
    /// The producer, if it is part of a transaction.
    pub(crate) transaction: Option<i64>,
    /// Whether it commits the transaction, if it is a marker.
    pub(crate) commits: Option<bool>,
    pub(crate) records: Vec<T>,
}

/// The whole batches of a fetch. The broker may cut the last one short.
pub(crate) fn stored<T>(batches: &[u8], describe: Describe<T>) -> Result<Vec<Stored<T>>, Malformed> {
    let (mut reader, mut found) = (Reader::new(batches), Vec::new());
    let mut rest = reader.rest;
    while let Ok(Batch { last, layout, .. }) = Batch::read(&mut reader) {
        let bytes = &rest[..rest.len() - reader.rest.len()];
        rest = reader.rest;
        let mut batch = Stored { last, transaction: None, commits: None, records: Vec::new() };
        if let Layout::Records { stamp, is_control, .. } = layout {
            batch.transaction = stamp.is_transactional.then_some(stamp.producer.0);
            if is_control {
                let markers = Unpacker::default().contents(bytes, &|_, key, _| key.get(2..4) == Some(COMMIT_MARKER))?;
                batch.commits = Some(markers.contains(&true));
            }
        }
        if batch.commits.is_none() {
            batch.records = Unpacker::default().contents(bytes, describe)?;
        }
        found.push(batch);
    }
    Ok(found)
}

/// Opens the batches of one request, within one budget.
#[derive(Default)]
pub(super) struct Unpacker {
    size: usize,
    records: usize,
}

impl Unpacker {
    pub(super) fn contents<T>(&mut self, batches: &[u8], describe: Describe<T>) -> Result<Vec<T>, Malformed> {
        let mut contents = Vec::new();
        self.unpack(batches, false, describe, &mut contents).map(|()| contents)
    }

    fn unpack<T>(
        &mut self,
        batches: &[u8],
        is_nested: bool,
        describe: Describe<T>,
        contents: &mut Vec<T>,
    ) -> Result<(), Malformed> {
        let mut batches = Reader::new(batches);
        while !batches.rest.is_empty() {
            let batch = Batch::read(&mut batches)?;
            let plain = self.decompress(&batch)?;
            match batch.layout {
                Layout::Records { count, .. } => {
                    let mut records = Reader::new(&plain);
                    for _ in 0..count {
                        contents.push(self.count(content(records.varint_bytes()?, describe)?)?);
                    }
                }
                Layout::Message { key } if batch.codec == 0 => {
                    contents.push(self.count(describe(&plain, key, &[]))?);
                }
                Layout::Message { .. } if is_nested => return Err(CORRUPT),
                Layout::Message { .. } => self.unpack(&plain, true, describe, contents)?,
            }
        }
        Ok(())
    }

    fn count<T>(&mut self, content: T) -> Result<T, Malformed> {
        self.records = within(self.records + 1, limits::ENTRIES, "the number of records in a request")?;
        Ok(content)
    }

    fn decompress<'a>(&mut self, batch: &Batch<'a>) -> Result<Cow<'a, [u8]>, Malformed> {
        let packed = batch.payload;
        Ok(Cow::Owned(match batch.codec {
            0 => return Ok(Cow::Borrowed(packed)),
            1 => self.inflate(flate2::read::MultiGzDecoder::new(packed))?,
            2 => self.snappy(packed)?,
            3 => self.inflate(lz4::Decoder::new(packed).map_err(|_| CORRUPT)?)?,
            4 => self.inflate(zstd::Decoder::with_buffer(packed).map_err(|_| CORRUPT)?)?,
            _ => return Err(CORRUPT),
        }))
    }

    fn inflate(&mut self, decoder: impl Read) -> Result<Vec<u8>, Malformed> {
        let mut plain = Vec::new();
        decoder.take((limits::DECOMPRESSED - self.size + 1) as u64).read_to_end(&mut plain).map_err(|_| CORRUPT)?;
        self.spend(plain.len()).map(|()| plain)
    }

    /// librdkafka sends one bare block, and Java a stream of them.
    fn snappy(&mut self, packed: &[u8]) -> Result<Vec<u8>, Malformed> {
        let Some(stream) = packed.strip_prefix(XERIAL_MAGIC) else { return self.snappy_block(packed) };
        let mut stream = Reader::new(stream);
        stream.take(8)?;
        let mut plain = Vec::new();
        while !stream.rest.is_empty() {
            plain.append(&mut self.snappy_block(stream.bytes()?)?);
        }
        Ok(plain)
    }

    fn snappy_block(&mut self, block: &[u8]) -> Result<Vec<u8>, Malformed> {
        self.spend(snap::raw::decompress_len(block).map_err(|_| CORRUPT)?)?;
        snap::raw::Decoder::new().decompress_vec(block).map_err(|_| CORRUPT)
    }

    fn spend(&mut self, size: usize) -> Result<(), Malformed> {
        self.size = within(self.size.saturating_add(size), limits::DECOMPRESSED, "the decompressed size of a request")?;
        Ok(())
    }
}

fn content<T>(record: &[u8], describe: Describe<T>) -> Result<T, Malformed> {
    let mut record = Reader::new(record);
    // The attributes, and the differences of timestamp and offset.
    record.take(1)?;
    record.varint()?;
    record.varint()?;
    let (key, value) = (record.varint_bytes()?, record.varint_bytes()?);
    let count = within(record.varint()?.try_into().map_err(|_| CORRUPT)?, limits::ENTRIES, "the number of headers")?;
    let headers = (0..count)
        .map(|_| Ok((String::from_utf8_lossy(record.varint_bytes()?), record.varint_bytes()?)))
        .collect::<Result<Vec<_>, Malformed>>()?;
    Ok(describe(value, key, &headers.iter().map(|(name, value)| (name.as_ref(), *value)).collect::<Vec<_>>()))
}
