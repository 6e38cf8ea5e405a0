// The labelled PLY that POST /v1/segment answers with. docs/files.md describes it.

const SIZES = { uchar: 1, float: 4, double: 8, "list uchar int": 13 };
const HEADER_END = "end_header\n";
const MOST_HEADER_BYTES = 1 << 18;

/**
 * `coordinate` and `label` read a point, which for a mesh is a sample of its surface. Each class has
 * the colour of its first point. `toLevel` is a 3 x 3 matrix, and `about` says what it does.
 */
export function readLabelledPly(buffer) {
  const start = new TextDecoder().decode(buffer.slice(0, MOST_HEADER_BYTES));
  const header = start.slice(0, start.indexOf(HEADER_END) + HEADER_END.length);
  const elements = describeElements(header);
  const { first, count, stride, offsets } = elements.sample ?? elements.vertex;
  const rows = new DataView(buffer, first);
  const byte = (point, offset) => rows.getUint8(point * stride + offset);
  const label = (point) => byte(point, offsets.label);
  const coordinate = header.includes("\nproperty double x\n")
    ? (point, axis) => rows.getFloat64(point * stride + 8 * axis, true)
    : (point, axis) => rows.getFloat32(point * stride + 4 * axis, true);

  const firsts = new Int32Array(256);
  for (let point = count - 1; point >= 0; point--) firsts[label(point)] = point;
  const classes = [...header.matchAll(/^comment class (\d+) (.*)$/gm)].map(([, index, name]) => ({
    name: decodeURIComponent(name),
    color: ["red", "green", "blue"].map((channel) => byte(firsts[index], offsets[channel])),
  }));
  const toLevel = header.match(/^comment to_level (.*)$/m)[1].split(" ").map(Number);
  return { count, classes, coordinate, label, toLevel, about: header.match(/^comment scan (.*)$/m)[1] };
}

/** For each element by name: its first byte, its number of rows, their size and their layout. */
function describeElements(header) {
  const elements = {};
  let first = header.length;
  for (const part of header.split("\nelement ").slice(1)) {
    const [name, count] = part.split(/\s/);
    const offsets = {};
    let stride = 0;
    for (const [, type, property] of part.matchAll(/^property (.+) (\w+)$/gm)) {
      offsets[property] = stride;
      stride += SIZES[type];
    }
    elements[name] = { first, count: Number(count), stride, offsets };
    first += count * stride;
  }
  return elements;
}
