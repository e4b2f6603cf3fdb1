/** Between JavaScript's views of memory and raw addresses. Callers keep the memory alive. */
import koffi from "koffi";

export function addressOf(memory: ArrayBufferLike | ArrayBufferView): number {
  // V8 keeps a small typed array on its moving heap until something asks for its buffer.
  if (ArrayBuffer.isView(memory)) return addressOf(memory.buffer) + memory.byteOffset;
  // koffi takes shared memory only through a view.
  return Number(koffi.address(new Uint8Array(memory, 0, Math.min(1, memory.byteLength))));
}

/** Bytes at a raw address, without a copy. V8 counts them as heap pressure, so keep views few. */
export function viewMemory(address: number, byteLength: number): Uint8Array {
  if (byteLength === 0) return new Uint8Array(0);
  return new Uint8Array(koffi.view(BigInt(address), byteLength));
}

/** The text in `bytes` up to the first NUL. */
export function readCString(bytes: Uint8Array): string {
  const end = bytes.indexOf(0);
  return new TextDecoder().decode(end < 0 ? bytes : bytes.subarray(0, end));
}
