//! How the number of a message is written as an id, and found again in bytes of any kind.

use memchr::memmem;

use crate::model::{FIRST_LONG_ID, ID_DIGITS, ID_PREFIX, LONG_ID_DIGITS, LONG_ID_PREFIX, MessageId, varint};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Code {
    Decimal,
    Hex,
    /// Protobuf's.
    Varint,
    /// Avro's.
    Zigzag,
    BigEndian,
    LittleEndian,
}

impl Code {
    /// `width` pads the codes that can be padded.
    pub(super) fn write(self, value: u64, width: usize) -> Vec<u8> {
        match self {
            Self::Decimal => format!("{value:0width$}").into(),
            Self::Hex => format!("{value:0width$x}").into(),
            Self::Varint => varint(value),
            Self::Zigzag => Self::Varint.write(value << 1, width),
            Self::BigEndian => value.to_be_bytes()[8 - width..].into(),
            Self::LittleEndian => value.to_le_bytes()[..width].into(),
        }
    }

    fn read(self, field: &[u8]) -> Option<u64> {
        let digits = |radix: u32| {
            field.iter().try_fold(0_u64, |value, &byte| {
                value.checked_mul(radix.into())?.checked_add(char::from(byte).to_digit(radix)?.into())
            })
        };
        match self {
            Self::Decimal => digits(10),
            Self::Hex => digits(16),
            Self::Varint => Some(field.iter().rfold(0, |value, byte| value << 7 | u64::from(byte & 0x7f))),
            Self::Zigzag => Self::Varint.read(field).map(|value| value >> 1),
            Self::BigEndian => Some(field.iter().fold(0, |value, &byte| value << 8 | u64::from(byte))),
            Self::LittleEndian => Some(field.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))),
        }
    }
}

/// Every id of one spelling has the same length, so one can take another's place with no codec.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Spelling {
    pub(super) prefix: Vec<u8>,
    pub(super) code: Code,
    pub(super) width: usize,
    /// It is added to the message's number.
    pub(super) base: u64,
    /// The bytes of the sample around an id that is too plain to be known without them.
    pub(super) context: [Vec<u8>; 2],
}

impl Spelling {
    pub(super) fn new(prefix: impl Into<Vec<u8>>, code: Code, width: usize, base: u64) -> Self {
        Self { prefix: prefix.into(), code, width, base, context: Default::default() }
    }

    /// Ackid's own, for a scenario and for a benchmark.
    pub(crate) fn standard() -> [Self; 2] {
        [
            Self::new(ID_PREFIX, Code::Decimal, ID_DIGITS, 0),
            Self::new(LONG_ID_PREFIX, Code::Decimal, LONG_ID_DIGITS, FIRST_LONG_ID.into()),
        ]
    }

    pub(super) fn write(&self, id: MessageId) -> Vec<u8> {
        [self.prefix.clone(), self.code.write(self.base + u64::from(id.0 % FIRST_LONG_ID), self.width)].concat()
    }

    /// Each place that could be an id, with the number that it would have.
    pub(crate) fn scan<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = (usize, u32)> + 'a {
        let [before, after] = &self.context;
        let anchor = if self.prefix.is_empty() { before } else { &self.prefix };
        // With nothing to go by, only a whole number will do.
        let is_bare = anchor.is_empty() && after.is_empty();
        let is_digit = move |at: usize| is_bare && bytes.get(at).is_some_and(u8::is_ascii_digit);
        memmem::find_iter(bytes, anchor).filter_map(move |found| {
            let (start, end) = (found + anchor.len(), found + anchor.len() + self.width);
            let number = self.code.read(bytes.get(start..end)?)?.checked_sub(self.base)?.try_into().ok()?;
            let is_whole = !is_digit(start.wrapping_sub(1)) && !is_digit(end) && bytes[end..].starts_with(after);
            is_whole.then_some((start, number))
        })
    }
}
