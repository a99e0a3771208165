//! Converts replies between the versions that Kafka 4 dropped and the oldest that `kafka-protocol` knows.

use bytes::{BufMut, Bytes, BytesMut};
use kafka_protocol::messages::ApiKey;

use self::Field::{Array, Fixed, Name, Records};
use super::reader::Reader;
use crate::rig::tap::Malformed;

enum Field {
    /// It is zero where an older version lacks it.
    Fixed {
        size: usize,
        since: i16,
    },
    Name,
    Records,
    Array(&'static [Field]),
}

const CORRELATION: Field = Fixed { size: 4, since: 0 };
const THROTTLE: Field = Fixed { size: 4, since: 1 };
/// A partition's number and error, and its end or the offset of what was written.
const PARTITION: Field = Fixed { size: 14, since: 0 };
/// The last stable offset, and the length of an empty list of aborted transactions.
const TRANSACTIONS: Field = Fixed { size: 12, since: 4 };
const APPEND_TIME: Field = Fixed { size: 8, since: 2 };

const FETCH: &[Field] = &[CORRELATION, THROTTLE, Array(&[Name, Array(&[PARTITION, TRANSACTIONS, Records])])];
const PRODUCE: &[Field] = &[CORRELATION, Array(&[Name, Array(&[PARTITION, APPEND_TIME])]), THROTTLE];

/// A reply without its size, in another version.
pub(super) fn convert(key: ApiKey, reply: Bytes, from: i16, to: i16) -> Result<Bytes, Malformed> {
    let fields = match key {
        ApiKey::Fetch if from != to => FETCH,
        ApiKey::Produce if from != to => PRODUCE,
        // The old replies to OffsetCommit and OffsetFetch have the layout of the oldest known ones.
        _ => return Ok(reply),
    };
    let mut conversion = Conversion { output: BytesMut::with_capacity(reply.len()), from, to };
    conversion.copy(&mut Reader::new(&reply), fields).map(|()| conversion.output.freeze())
}

struct Conversion {
    output: BytesMut,
    from: i16,
    to: i16,
}

impl Conversion {
    fn copy(&mut self, input: &mut Reader<'_>, fields: &[Field]) -> Result<(), Malformed> {
        for field in fields {
            let start = input.rest;
            match *field {
                Fixed { size, since } if self.from < since => {
                    self.output.put_bytes(0, if self.to < since { 0 } else { size });
                }
                Fixed { size, since } if self.to < since => {
                    input.take(size)?;
                    continue;
                }
                Fixed { size, .. } => _ = input.take(size)?,
                Name => _ = input.string()?,
                Records => _ = input.bytes()?,
                Array(element) => {
                    self.output.put(input.rest.get(..4).unwrap_or_default());
                    input.array(|input| self.copy(input, element))?;
                    continue;
                }
            }
            self.output.put(&start[..start.len() - input.rest.len()]);
        }
        Ok(())
    }
}
