// Where a room lies: the box along its walls that holds all but strays.

import { along, axesOf, dot, quantile } from "./maths.js";

const SAMPLE = 6000;
const STRAYS = 0.005;

const EMPTY_EXTENT = { middle: [0, 0, 1], half: [3, 3, 1], yaw: 0 };

/** `middle`, `half` sides and `yaw` of the box, and the height of the `ceiling` if one was seen. */
export function extentOf({ points, looks, classes, end }) {
  const sample = [];
  let [sin, cos] = [0, 0];
  // Steps of an irrational length do not fall in with the rows of a regular grid.
  for (let at = 0; at < end; at += Math.max(1, (Math.SQRT2 * end) / SAMPLE)) {
    const slot = Math.floor(at);
    const named = classes[looks[4 * slot + 3]];
    if (!named) continue;
    sample.push({ point: points.subarray(3 * slot, 3 * slot + 3), name: named.name });
    // Four times the angle is the same for all four walls.
    const [x, y] = [looks[4 * slot] - 128, looks[4 * slot + 1] - 128];
    sin += (x * x + y * y) * Math.sin(4 * Math.atan2(y, x));
    cos += (x * x + y * y) * Math.cos(4 * Math.atan2(y, x));
  }
  if (!sample.length) return EMPTY_EXTENT;
  const yaw = Math.atan2(sin, cos) / 4;
  const axes = axesOf(yaw);
  const spans = axes.map((axis) => {
    const lengths = sample.map(({ point }) => dot(point, axis));
    return [quantile(lengths, STRAYS), quantile(lengths, 1 - STRAYS)];
  });
  const ceilings = sample.filter(({ name }) => name === "ceiling").map(({ point }) => point[2]);
  return {
    middle: along([0, 0, 0], axes, spans.map(([low, high]) => (low + high) / 2)),
    half: spans.map(([low, high]) => (high - low) / 2),
    yaw,
    ceiling: quantile(ceilings, 0.75),
  };
}
