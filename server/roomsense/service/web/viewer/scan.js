// Has the server label a scan or a recording, and turns the answer into voxels.

import { failure, request } from "../common/server.js";
import { quantile } from "./maths.js";
import { readLabelledPly } from "./ply.js";
import { NO_LABEL, Voxels } from "./voxels.js";

const PROGRESS_MS = 1000;
const MOST_POINTS = 2_000_000;
const MOST_VOXELS = 500_000;
const SIZES = [0.025, 0.035, 0.05, 0.07, 0.1, 0.2, 0.5, 2];
const LARGEST_FOR_GAPS = 0.1;
const MOST_LONE_POINTS = 0.25; // of the voxels

/** Returns `voxels` to show, the labelled `ply` with all of the points, and words `about` its axis and unit. */
export async function labelScan(file, { up, unit }, signal, onProgress) {
  const job = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const query = new URLSearchParams({ up, unit, name: file.name, class_colors: true, job });
  const stopWatching = watchProgress(job, onProgress);
  const sending = request(`v1/segment?${query}`, { method: "POST", body: file, signal });
  const response = await sending.finally(stopWatching);
  if (!response.ok) throw await failure(response);
  const answer = await response.arrayBuffer();
  const cloud = readLabelledPly(answer);
  const chosen = labelledSample(cloud);
  const points = upright(cloud, chosen);
  const labels = Uint8Array.from(chosen, cloud.label);
  return { voxels: voxelise(points, labels, cloud.classes), ply: new Blob([answer]), about: cloud.about };
}

/** Calls `onProgress` with the share that is labelled, until the result is called. */
function watchProgress(job, onProgress) {
  let isWatching = true;
  const timer = setInterval(async () => {
    // The upload's own request reports any failure.
    const { done } = await request(`v1/segment?job=${job}`).then((each) => each.json()).catch(() => ({}));
    if (isWatching && done) onProgress(done);
  }, PROGRESS_MS);
  return () => {
    isWatching = false;
    clearInterval(timer);
  };
}

function labelledSample({ count, label }) {
  const chosen = [];
  const share = MOST_POINTS / count;
  for (let point = 0; point < count; point++) {
    // Every nth point would leave stripes in a scan that is stored row by row.
    if ((point * Math.SQRT2) % 1 < share && label(point) !== NO_LABEL) chosen.push(point);
  }
  return chosen;
}

/** Metres around the scan's middle, with z up. Survey coordinates would not fit in float32. */
function upright({ coordinate, toLevel }, chosen) {
  const points = new Float32Array(3 * chosen.length);
  const few = chosen.filter((_, index) => index % 1000 === 0);
  for (let from = 0; from < 3; from++) {
    const middle = quantile(few.map((point) => coordinate(point, from)), 0.5);
    chosen.forEach((point, index) => {
      const offset = coordinate(point, from) - middle;
      for (let axis = 0; axis < 3; axis++) points[3 * index + axis] += toLevel[3 * axis + from] * offset;
    });
  }
  return points;
}

/** The finest voxels that are few enough to draw, and full enough to leave no gaps. */
function voxelise(points, labels, classes) {
  let size, cells;
  for (size of SIZES) {
    cells = gather(points, labels, size);
    const count = cells.labels.length;
    const lone = cells.weights.filter((weight) => weight === 1).length;
    const isFull = size >= LARGEST_FOR_GAPS || lone <= MOST_LONE_POINTS * count;
    if (count <= MOST_VOXELS && isFull) break;
  }
  const voxels = new Voxels(size, classes);
  voxels.apply(Uint32Array.from(cells.labels.keys()), cells.means, cells.labels);
  return voxels;
}

/** Each occupied cell's mean, its number of points, and the label of the first. */
function gather(points, labels, size) {
  const slotOf = new Map();
  const means = new Float32Array(points.length);
  const weights = new Uint32Array(labels.length);
  const firstLabels = [];
  for (let point = 0; point < labels.length; point++) {
    let key = 0;
    for (let axis = 0; axis < 3; axis++) key = key * 2 ** 17 + Math.round(points[3 * point + axis] / size);
    let slot = slotOf.get(key);
    if (slot === undefined) slotOf.set(key, (slot = firstLabels.push(labels[point]) - 1));
    weights[slot]++;
    for (let axis = 0; axis < 3; axis++) {
      means[3 * slot + axis] += (points[3 * point + axis] - means[3 * slot + axis]) / weights[slot];
    }
  }
  return { means, weights, labels: firstLabels };
}
