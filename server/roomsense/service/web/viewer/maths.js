export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
export const plus = (a, b, times = 1) => a.map((value, axis) => value + times * b[axis]);

/** The axes of something that is turned about z. */
export function axesOf(yaw) {
  const [sin, cos] = [Math.sin(yaw), Math.cos(yaw)];
  return [[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]];
}

/** The point that lies these `lengths` from `origin` along the `axes`. */
export function along(origin, axes, lengths) {
  return axes.reduce((point, axis, index) => plus(point, axis, lengths[index]), origin);
}

export function quantile(values, share) {
  return Float64Array.from(values).sort()[Math.round(share * (values.length - 1))];
}
