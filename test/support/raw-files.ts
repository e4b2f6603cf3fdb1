// npy and safetensors files put together by hand, for what no library would write.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { temporaryFolder } from "./files.js";

const folder = temporaryFolder();
let fileCount = 0;

/** A path that nothing has used yet. */
export function newPath(suffix = "") {
  return join(folder, `${fileCount++}${suffix}`);
}

export function fileOf(bytes, path = newPath()) {
  writeFileSync(path, bytes);
  return path;
}

/** For a header parser. Most fuzzed inputs end there, and a file for each would be slow. */
export function sourceOf(bytes) {
  return {
    size: async () => bytes.length,
    async readBytes(position, length) {
      assert.ok(position >= 0 && length >= 0 && position + length <= bytes.length);
      return bytes.subarray(position, position + length);
    },
  };
}

export function npyBytes(dictionary, data = [], version = 1) {
  const length = Buffer.alloc(version === 1 ? 2 : 4);
  length.writeUIntLE(dictionary.length, 0, length.length);
  const magic = Buffer.from([0x93, ...Buffer.from("NUMPY"), version, 0]);
  return Buffer.concat([magic, length, Buffer.from(dictionary, "latin1"), Buffer.from(data)]);
}

export function npyDictionary(descr, shape, fortranOrder = "False") {
  return `{'descr': ${descr}, 'fortran_order': ${fortranOrder}, 'shape': ${shape}, }\n`;
}

/** `header` is an object, or its JSON text. */
export function safetensorsBytes(header, data = []) {
  const json = Buffer.from(typeof header === "string" ? header : JSON.stringify(header));
  const length = Buffer.alloc(8);
  length.writeBigUInt64LE(BigInt(json.length));
  return Buffer.concat([length, json, Buffer.from(data)]);
}

export function tensorEntry(start, end, dtype = "U8", shape = [end - start]) {
  return { dtype, shape, data_offsets: [start, end] };
}
