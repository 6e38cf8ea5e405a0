// The labelled PLY that POST /v1/segment answers with. docs/files.md describes it.

const SIZES = { uchar: 1, float: 4, double: 8 };
const HEADER_END = "end_header\n";
const MOST_HEADER_BYTES = 1 << 18;

/** `coordinate` and `label` read a point. Each class has the colour of its first point. */
export function readLabelledPly(buffer) {
  const start = new TextDecoder().decode(buffer.slice(0, MOST_HEADER_BYTES));
  const header = start.slice(0, start.indexOf(HEADER_END) + HEADER_END.length);
  const rows = new DataView(buffer, header.length);
  const offsets = {};
  let stride = 0;
  for (const [, type, name] of header.matchAll(/^property (\w+) (\w+)$/gm)) {
    offsets[name] = stride;
    stride += SIZES[type];
  }
  const count = rows.byteLength / stride;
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
  return { count, classes, coordinate, label };
}
