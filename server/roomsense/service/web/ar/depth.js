// From WebXR's views and depth buffers to the protocol's cameras and depth, and back to points.

const MOST_PIXELS = 256 * 192;

/** The protocol's `camera` for a grid that covers a view. WebXR's matrices go column by column. */
export function cameraOf({ projectionMatrix: p, transform }, width, height) {
  const pose = transform.matrix;
  return {
    width,
    height,
    fx: (p[0] * width) / 2,
    fy: (p[5] * height) / 2,
    cx: ((1 - p[8]) * width) / 2 - 0.5,
    cy: ((1 + p[9]) * height) / 2 - 0.5,
    pose: Array.from(pose, (_, index) => pose[4 * (index % 4) + (index >> 2)]),
  };
}

/** A grid along the view's axes, with a cell for each of the buffer's pixels that the view covers. */
export function gridFor({ width, height, normDepthBufferFromNormView: { matrix: m } }) {
  const across = Math.hypot(m[0] * width, m[1] * height);
  const down = Math.hypot(m[4] * width, m[5] * height);
  const shrink = Math.max(1, Math.sqrt((across * down) / MOST_PIXELS));
  return [across, down].map((side) => Math.max(1, Math.round(side / shrink)));
}

/** Millimetres on that grid, from a buffer that may be turned and cropped against the view. */
export function resample(info, format, [columns, rows]) {
  const values = new (format === "float32" ? Float32Array : Uint16Array)(info.data);
  const { width, height, rawValueToMeters, normDepthBufferFromNormView: { matrix: m } } = info;
  const depth = new Uint16Array(columns * rows);
  for (let row = 0; row < rows; row++) {
    for (let column = 0; column < columns; column++) {
      const x = (column + 0.5) / columns;
      const y = (row + 0.5) / rows;
      const u = Math.floor((m[0] * x + m[4] * y + m[12]) * width);
      const v = Math.floor((m[1] * x + m[5] * y + m[13]) * height);
      // Clamping, as getDepthInMeters does, would invent surfaces where the sensor saw nothing.
      if (u < 0 || u >= width || v < 0 || v >= height) continue;
      const millimetres = Math.round(values[v * width + u] * rawValueToMeters * 1000);
      if (millimetres > 0 && millimetres <= 0xffff) depth[row * columns + column] = millimetres;
    }
  }
  return depth;
}

/** The world position of a frame's pixel. */
export function unproject({ camera, depth }, column, row) {
  const { width, fx, fy, cx, cy, pose } = camera;
  const d = depth[row * width + column] / 1000;
  const x = (d * (column - cx)) / fx;
  const y = (-d * (row - cy)) / fy;
  return [0, 4, 8].map((at) => pose[at] * x + pose[at + 1] * y - pose[at + 2] * d + pose[at + 3]);
}
