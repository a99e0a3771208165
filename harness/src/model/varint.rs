//! The numbers of varying length that Kafka, Protobuf and Avro share.

use std::iter;

/// Seven bits to a byte, the lowest first.
pub(crate) fn varint(value: u64) -> Vec<u8> {
    let rests = iter::successors(Some(value), |rest| Some(rest >> 7).filter(|&rest| rest > 0));
    rests.map(|rest| rest as u8 & 0x7f | u8::from(rest > 0x7f) << 7).collect()
}
