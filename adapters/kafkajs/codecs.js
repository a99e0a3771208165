// KafkaJS reads gzip only, and takes the other codecs as plug-ins. These need no compiler.

import { decompress as unzstd } from "fzstd";
import kafkajs from "kafkajs";
// @ts-expect-error The package has no types.
import snappy from "kafkajs-snappy";
import lz4 from "lz4-napi";

const { CompressionCodecs, CompressionTypes } = kafkajs;

/** @param {(compressed: Buffer) => Uint8Array} decompress */
function readOnlyCodec(decompress) {
  return () => ({ decompress: async (/** @type {Buffer} */ batch) => Buffer.from(decompress(batch)) });
}

export function registerCodecs() {
  CompressionCodecs[CompressionTypes.Snappy] = snappy;
  CompressionCodecs[CompressionTypes.LZ4] = readOnlyCodec(lz4.decompressFrameSync);
  CompressionCodecs[CompressionTypes.ZSTD] = readOnlyCodec(unzstd);
}
