import assert from "node:assert/strict";
import { test } from "node:test";
import { lookup3 } from "../../../src/formats/hdf5/checksum.js";

test("lookup3 gives its author's published values", () => {
  assert.equal(lookup3(new Uint8Array(0)), 0xdeadbeef);
  assert.equal(lookup3(Buffer.from("Four score and seven years ago")), 0x17770551);
});
