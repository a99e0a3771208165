//! Messages in binary encodings. Each has bytes that are not UTF-8.

/// The magic byte and schema id that a schema registry's clients put first.
const REGISTRY_FRAME: &[u8] = b"\0\0\0\0\x07";
/// 1250 as a zigzag varint.
const AVRO_AMOUNT: &[u8] = b"\xc4\x13";

/// `string id = 1; uint32 cents = 2;`
pub(crate) fn protobuf_with_uuid() -> Vec<u8> {
    [b"\x0a\x24".as_slice(), b"0b9f6a52-3c1e-4d7a-8f20-5e6d7c8b9a01", b"\x10\xe2\x09"].concat()
}

/// A record of a `fixed` of 16 bytes and an amount.
pub(crate) fn avro_with_uuid() -> Vec<u8> {
    [REGISTRY_FRAME, &0x0b9f6a52_3c1e_4d7a_8f20_5e6d7c8b9a01_u128.to_be_bytes(), AVRO_AMOUNT].concat()
}

/// A record of the `long` 73510942 and an amount.
pub(crate) fn avro_with_integer() -> Vec<u8> {
    [REGISTRY_FRAME, b"\xbc\xc0\x8d\x46", AVRO_AMOUNT].concat()
}
