// MessagePack without extension types. A typed array is written as `bin`, and read as a Uint8Array.

const encoder = new TextEncoder();
const decoder = new TextDecoder();

// The first byte, and the DataView type of what follows it: a number, or a length.
const NUMBERS = new Map([
  [0xca, "Float32"], [0xcb, "Float64"],
  [0xcc, "Uint8"], [0xcd, "Uint16"], [0xce, "Uint32"], [0xcf, "BigUint64"],
  [0xd0, "Int8"], [0xd1, "Int16"], [0xd2, "Int32"], [0xd3, "BigInt64"],
]);
const SIZED = {
  bin: { forms: [[0xc4, "Uint8"], [0xc5, "Uint16"], [0xc6, "Uint32"]] },
  str: { short: 0xa0, below: 32, forms: [[0xd9, "Uint8"], [0xda, "Uint16"], [0xdb, "Uint32"]] },
  list: { short: 0x90, below: 16, forms: [[0xdc, "Uint16"], [0xdd, "Uint32"]] },
  map: { short: 0x80, below: 16, forms: [[0xde, "Uint16"], [0xdf, "Uint32"]] },
};
const CONSTANTS = new Map([[0xc0, null], [0xc2, false], [0xc3, true]]);

const bytesOf = (type) => globalThis[`${type}Array`].BYTES_PER_ELEMENT;

/** Fields that are undefined are left out. */
export function pack(value) {
  const parts = [];
  write(value, parts);
  const bytes = new Uint8Array(parts.reduce((sum, part) => sum + part.length, 0));
  let at = 0;
  for (const part of parts) {
    bytes.set(part, at);
    at += part.length;
  }
  return bytes;
}

function write(value, parts) {
  if (value === null) {
    parts.push([0xc0]);
  } else if (typeof value === "boolean") {
    parts.push([value ? 0xc3 : 0xc2]);
  } else if (typeof value === "number") {
    parts.push(number(value));
  } else if (typeof value === "string") {
    const text = encoder.encode(value);
    parts.push(header(SIZED.str, text.length), text);
  } else if (ArrayBuffer.isView(value)) {
    const bytes = new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
    parts.push(header(SIZED.bin, bytes.length), bytes);
  } else if (Array.isArray(value)) {
    parts.push(header(SIZED.list, value.length));
    for (const item of value) write(item, parts);
  } else {
    const entries = Object.entries(value).filter(([, item]) => item !== undefined);
    parts.push(header(SIZED.map, entries.length));
    for (const item of entries.flat()) write(item, parts);
  }
}

function number(value) {
  if (!Number.isSafeInteger(value)) return tagged(0xcb, "Float64", value);
  if (value >= -32 && value < 128) return [value & 0xff];
  const [first, magnitude] = value < 0 ? [0xd0, -2 * value - 1] : [0xcc, value];
  const code = first + [8, 16, 32, 64].findIndex((bits) => magnitude < 2 ** bits);
  return tagged(code, NUMBERS.get(code), value);
}

function header({ short, below, forms }, length) {
  if (length < below) return [short + length];
  return tagged(...forms.find(([, type]) => length < 256 ** bytesOf(type)), length);
}

function tagged(code, type, value) {
  const bytes = new Uint8Array(1 + bytesOf(type));
  bytes[0] = code;
  new DataView(bytes.buffer)[`set${type}`](1, type.startsWith("Big") ? BigInt(value) : value);
  return bytes;
}

/** Each `bin` gets a buffer of its own, so that any typed array can be laid over it. */
export function unpack(buffer) {
  const view = new DataView(buffer);
  let at = 0;

  const skip = (length) => (at += length) - length;
  const scalar = (type) => Number(view[`get${type}`](skip(bytesOf(type))));
  const readers = {
    bin: (length) => new Uint8Array(buffer, skip(length), length).slice(),
    str: (length) => decoder.decode(new Uint8Array(buffer, skip(length), length)),
    list: (length) => Array.from({ length }, read),
    map: (length) => Object.fromEntries(Array.from({ length }, () => [read(), read()])),
  };

  function read() {
    const code = view.getUint8(at++);
    if (code < 0x80 || code >= 0xe0) return view.getInt8(at - 1);
    if (CONSTANTS.has(code)) return CONSTANTS.get(code);
    if (NUMBERS.has(code)) return scalar(NUMBERS.get(code));
    for (const [kind, { short, below, forms }] of Object.entries(SIZED)) {
      if (code >= short && code < short + below) return readers[kind](code - short);
      const form = forms.find(([first]) => first === code);
      if (form) return readers[kind](scalar(form[1]));
    }
    throw new RangeError(`the msgpack type 0x${code.toString(16)} is not supported`);
  }

  return read();
}
