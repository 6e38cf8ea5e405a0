// The voxels on show, by slot, with a normal for each. Metres, z up. As in the server's grid,
// their middles are at multiples of their size.

export const NO_LABEL = 255;
const TABLE_BITS = 22;

/** A grid that wraps around. Far cells may share a place, which costs a normal a neighbour. */
function placeOf(x, y, z) {
  const level = z + 7 * (x >> 8) + 19 * (y >> 8);
  return (x & 255) | ((y & 255) << 8) | ((level & 63) << 16);
}

export class Voxels {
  /** x, y and z for each slot. */
  points = new Float32Array(0);
  /** Four bytes for each slot: the normal, which has no sign, and the label. */
  looks = new Uint8Array(0);
  /** How many voxels have each label. */
  counts = new Uint32Array(NO_LABEL);
  /** No slot from here on is in use. */
  end = 0;
  #slotAt = new Int32Array(1 << TABLE_BITS).fill(-1);
  #near = new Int32Array(27);
  #isStale = new Uint8Array(0);
  #changed = [Infinity, 0];

  constructor(size, classes) {
    [this.size, this.classes] = [size, classes];
  }

  get count() {
    return this.counts.reduce((sum, count) => sum + count, 0);
  }

  /** Replace what these slots hold. `NO_LABEL` empties one. */
  apply(slots, points, labels) {
    this.#reserve(slots.reduce((end, slot) => Math.max(end, slot + 1), this.end));
    const stale = [];
    const markStale = (slot) => {
      if (!this.#isStale[slot]) stale.push(slot);
      this.#isStale[slot] = 1;
    };
    slots.forEach((slot, index) => {
      // A typed array ignores the index NO_LABEL, which lies past its end.
      this.counts[this.looks[4 * slot + 3]]--;
      this.counts[labels[index]]++;
      this.looks[4 * slot + 3] = labels[index];
      markStale(slot);
      if (labels[index] === NO_LABEL) return;
      for (let axis = 0; axis < 3; axis++) this.points[3 * slot + axis] = points[3 * index + axis];
      this.#slotAt[placeOf(this.#cell(slot, 0), this.#cell(slot, 1), this.#cell(slot, 2))] = slot;
    });
    for (let index = 0, changed = stale.length; index < stale.length; index++) {
      const slot = stale[index];
      const found = this.#findNeighbours(slot);
      this.#fitNormal(slot, found);
      if (index < changed) for (let n = 0; n < found; n++) markStale(this.#near[n]);
      this.#changed[0] = Math.min(this.#changed[0], slot);
      this.#changed[1] = Math.max(this.#changed[1], slot + 1);
    }
    for (const slot of stale) this.#isStale[slot] = 0;
  }

  /** The first and past-the-last slot that changed since the last call. */
  takeChanged() {
    const changed = this.#changed;
    this.#changed = [Infinity, 0];
    return changed;
  }

  #reserve(end) {
    if (end > this.#isStale.length) {
      const slots = Math.max(end, 2 * this.#isStale.length);
      const points = new Float32Array(3 * slots);
      const looks = new Uint8Array(4 * slots).fill(NO_LABEL);
      points.set(this.points);
      looks.set(this.looks);
      [this.points, this.looks, this.#isStale] = [points, looks, new Uint8Array(slots)];
    }
    this.end = end;
  }

  #cell(slot, axis) {
    return Math.round(this.points[3 * slot + axis] / this.size);
  }

  #findNeighbours(slot) {
    const { points, looks } = this;
    const [x, y, z] = [this.#cell(slot, 0), this.#cell(slot, 1), this.#cell(slot, 2)];
    let found = 0;
    for (let k = z - 1; k <= z + 1; k++) {
      for (let j = y - 1; j <= y + 1; j++) {
        for (let i = x - 1; i <= x + 1; i++) {
          const other = this.#slotAt[placeOf(i, j, k)];
          if (other < 0 || looks[4 * other + 3] === NO_LABEL) continue;
          const dx = points[3 * other] - points[3 * slot];
          const dy = points[3 * other + 1] - points[3 * slot + 1];
          const dz = points[3 * other + 2] - points[3 * slot + 2];
          if (dx * dx + dy * dy + dz * dz < 12 * this.size ** 2) this.#near[found++] = other;
        }
      }
    }
    return found;
  }

  /** The largest column of the covariance's adjugate is close to its least eigenvector. */
  #fitNormal(slot, found) {
    const { points } = this;
    let sx = 0, sy = 0, sz = 0, xx = 0, xy = 0, xz = 0, yy = 0, yz = 0, zz = 0;
    for (let n = 0; n < found; n++) {
      const x = points[3 * this.#near[n]] - points[3 * slot];
      const y = points[3 * this.#near[n] + 1] - points[3 * slot + 1];
      const z = points[3 * this.#near[n] + 2] - points[3 * slot + 2];
      sx += x; sy += y; sz += z;
      xx += x * x; xy += x * y; xz += x * z; yy += y * y; yz += y * z; zz += z * z;
    }
    xx -= (sx * sx) / found; xy -= (sx * sy) / found; xz -= (sx * sz) / found;
    yy -= (sy * sy) / found; yz -= (sy * sz) / found; zz -= (sz * sz) / found;
    const a = yy * zz - yz * yz, b = xx * zz - xz * xz, c = xx * yy - xy * xy;
    const ab = xz * yz - xy * zz, ac = xy * yz - xz * yy, bc = xy * xz - yz * xx;
    let x = ac, y = bc, z = c;
    if (a > b && a > c) [x, y, z] = [a, ab, ac];
    else if (b > c) [x, y, z] = [ab, b, bc];
    const length = Math.sqrt(x * x + y * y + z * z);
    // Points in a line, such as a table's leg, have no plane. Their normal is zero.
    const scale = length > 0.02 * (xx + yy + zz) ** 2 ? 127 / length : 0;
    this.looks[4 * slot] = 128.5 + (scale && scale * x);
    this.looks[4 * slot + 1] = 128.5 + (scale && scale * y);
    this.looks[4 * slot + 2] = 128.5 + (scale && scale * z);
  }
}
