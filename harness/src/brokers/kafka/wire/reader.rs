//! Reads Kafka's primitives from bytes that the subject wrote.
//!
//! `kafka-protocol` allocates whatever a length field says, so one corrupt length would abort the process.

use crate::rig::tap::{Malformed, limits, within};

const TRUNCATED: Malformed = Malformed::Syntax("a Kafka field runs past the end of its frame");

pub(super) struct Reader<'a> {
    pub(super) rest: &'a [u8],
    /// Lengths are varints, and structures end in tagged fields.
    pub(super) flexible: bool,
    /// How many array elements were read.
    pub(super) entries: usize,
}

impl<'a> Reader<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, flexible: false, entries: 0 }
    }

    pub(super) fn take(&mut self, size: usize) -> Result<&'a [u8], Malformed> {
        self.rest.split_off(..size).ok_or(TRUNCATED)
    }

    /// Passes over a field of this size if the version has it.
    pub(super) fn skip_if(&mut self, present: bool, size: usize) -> Result<(), Malformed> {
        self.take(if present { size } else { 0 }).map(drop)
    }

    pub(super) fn fixed<const SIZE: usize>(&mut self) -> Result<[u8; SIZE], Malformed> {
        self.take(SIZE)?.try_into().map_err(|_| TRUNCATED)
    }

    pub(super) fn i16(&mut self) -> Result<i16, Malformed> {
        self.fixed().map(i16::from_be_bytes)
    }

    pub(super) fn i32(&mut self) -> Result<i32, Malformed> {
        self.fixed().map(i32::from_be_bytes)
    }

    pub(super) fn i64(&mut self) -> Result<i64, Malformed> {
        self.fixed().map(i64::from_be_bytes)
    }

    pub(super) fn unsigned_varint(&mut self) -> Result<u64, Malformed> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let [byte] = self.fixed()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(Malformed::Syntax("a Kafka varint does not end"))
    }

    pub(super) fn varint(&mut self) -> Result<i64, Malformed> {
        self.unsigned_varint().map(|zigzag| (zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
    }

    /// Null counts as empty, here and below.
    fn length(&mut self, classic: fn(&mut Self) -> Result<i32, Malformed>) -> Result<usize, Malformed> {
        let length =
            if self.flexible { self.unsigned_varint()?.saturating_sub(1) } else { classic(self)?.max(0) as u64 };
        usize::try_from(length).map_err(|_| TRUNCATED)
    }

    pub(super) fn string(&mut self) -> Result<String, Malformed> {
        let length = self.length(|reader| reader.i16().map(i32::from))?;
        let length = within(length, i16::MAX as usize, "the size of a string")?;
        Ok(String::from_utf8_lossy(self.take(length)?).into_owned())
    }

    pub(super) fn bytes(&mut self) -> Result<&'a [u8], Malformed> {
        let length = self.length(Self::i32)?;
        self.take(length)
    }

    /// Bytes as a record holds them.
    pub(super) fn varint_bytes(&mut self) -> Result<&'a [u8], Malformed> {
        let length = self.varint()?.max(0);
        self.take(usize::try_from(length).map_err(|_| TRUNCATED)?)
    }

    pub(super) fn array<T>(
        &mut self,
        mut element: impl FnMut(&mut Self) -> Result<T, Malformed>,
    ) -> Result<Vec<T>, Malformed> {
        let length = self.length(Self::i32)?;
        self.entries = within(self.entries.saturating_add(length), limits::ENTRIES, "the number of array entries")?;
        (0..length).map(|_| element(self)).collect()
    }

    /// An array of structures, each of which may end in tagged fields.
    pub(super) fn structures<T>(
        &mut self,
        mut fields: impl FnMut(&mut Self) -> Result<T, Malformed>,
    ) -> Result<Vec<T>, Malformed> {
        self.array(|reader| {
            let structure = fields(reader)?;
            reader.skip_tags().map(|()| structure)
        })
    }

    pub(super) fn skip_tags(&mut self) -> Result<(), Malformed> {
        for _ in 0..if self.flexible { self.unsigned_varint()? } else { 0 } {
            self.unsigned_varint()?;
            let size = self.unsigned_varint()?;
            self.take(usize::try_from(size).map_err(|_| TRUNCATED)?)?;
        }
        Ok(())
    }
}
