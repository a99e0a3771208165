//! Reads record batches: the offsets of fetched ones, and the records of dead-lettered ones.

use std::{borrow::Cow, io::Read};

use super::reader::Reader;
use crate::{
    history::Content,
    tap::limits::{self, Malformed, within},
};

const CORRUPT: Malformed = Malformed::Syntax("a Kafka record batch is corrupt");
/// Java's snappy stream starts with this and two version numbers.
const XERIAL_MAGIC: &[u8] = b"\x82SNAPPY\0";

struct Batch<'a> {
    first: i64,
    last: i64,
    codec: i16,
    count: i32,
    records: &'a [u8],
}

impl<'a> Batch<'a> {
    fn read(batches: &mut Reader<'a>) -> Result<Self, Malformed> {
        let first = batches.i64()?;
        let mut batch = Reader::new(batches.bytes()?);
        // The leader epoch, the format and the checksum.
        let [_, _, _, _, 2, _, _, _, _] = batch.fixed()? else { return Err(CORRUPT) };
        let codec = batch.i16()? & 0b111;
        let last = first.saturating_add(batch.i32()?.into());
        // Two timestamps, and the producer's id, epoch and sequence.
        batch.take(30)?;
        Ok(Self { first, last, codec, count: batch.i32()?, records: batch.rest })
    }
}

/// The first and last offset of the whole batches. The broker may cut the last one short.
pub(super) fn offsets(batches: &[u8]) -> Option<(i64, i64)> {
    let mut reader = Reader::new(batches);
    let spans = std::iter::from_fn(|| Batch::read(&mut reader).ok()).map(|batch| (batch.first, batch.last));
    spans.reduce(|(first, _), (_, last)| (first, last))
}

/// Opens the batches of one request, within one budget.
#[derive(Default)]
pub(super) struct Unpacker {
    size: usize,
    records: usize,
}

impl Unpacker {
    pub(super) fn contents(&mut self, batches: &[u8]) -> Result<Vec<Content>, Malformed> {
        let mut batches = Reader::new(batches);
        let mut contents = Vec::new();
        while !batches.rest.is_empty() {
            let batch = Batch::read(&mut batches)?;
            let plain = self.decompress(&batch)?;
            let mut records = Reader::new(&plain);
            for _ in 0..batch.count {
                self.records = within(self.records + 1, limits::ENTRIES, "the number of records in a request")?;
                contents.push(content(records.varint_bytes()?)?);
            }
        }
        Ok(contents)
    }

    fn decompress<'a>(&mut self, batch: &Batch<'a>) -> Result<Cow<'a, [u8]>, Malformed> {
        let packed = batch.records;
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

fn content(record: &[u8]) -> Result<Content, Malformed> {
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
    Ok(Content::of(value, Some(key), headers.iter().map(|(name, value)| (name.as_ref(), *value))))
}
