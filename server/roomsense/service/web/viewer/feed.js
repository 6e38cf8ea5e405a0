// The viewer's end of /v1/viewer. docs/viewer.md is its reference.

import { Link } from "../common/link.js";
import { plus } from "./maths.js";
import { Voxels } from "./voxels.js";

const PATH_STEP = 0.03;
const PATH_POINTS = 4000;

/**
 * `listener` has `connected()`, `lost(loss)`, `listed(sources)`, `started(model)` when the watched
 * room starts afresh, and `updated(update)` once that has been applied to the model.
 */
export class Feed {
  #link;
  #listener;
  #source = null;
  #model;

  constructor(listener) {
    this.#listener = listener;
    this.connect();
  }

  connect() {
    this.#link = new Link("v1/viewer", this);
  }

  /** `source` is the id of one, or null for none. */
  watch(source) {
    [this.#source, this.#model] = [source, undefined];
    if (this.#link.ready) this.#link.send({ type: "watch", source });
  }

  greeting() {
    return {};
  }

  lost(loss) {
    this.#listener.lost(loss);
  }

  receive(message) {
    if (message.type === "ready") {
      this.watch(this.#source);
      this.#listener.connected();
    }
    if (message.type !== "update") return;
    if (message.source && message.source === this.#source) this.#apply(message);
    if (message.sources) this.#listener.listed(message.sources);
    // Waiting for the screen paces the server, and stops the feed while the tab is hidden.
    const link = this.#link;
    requestAnimationFrame(() => link.ready && link.send({ type: "ack" }));
  }

  #apply(update) {
    const { start, voxels, objects, frames = [] } = update;
    if (start) {
      this.#model = { voxels: new Voxels(start.voxel, start.classes), trails: new Map() };
      this.#listener.started(this.#model);
    }
    const model = this.#model;
    if (voxels && model) {
      const { slots, points, labels } = voxels;
      model.voxels.apply(new Uint32Array(slots.buffer), new Float32Array(points.buffer), labels);
    }
    if (objects && model) model.objects = objects;
    for (const { session, pose } of frames) if (pose && model) extend(model.trails, session, pose);
    this.#listener.updated(update);
  }
}

function extend(trails, session, pose) {
  const place = [pose[3], pose[7], pose[11]];
  let path = trails.get(session)?.path ?? [place];
  if (Math.hypot(...plus(place, path.at(-1), -1)) > PATH_STEP) path.push(place);
  if (path.length > PATH_POINTS) path = path.slice(PATH_POINTS / 4);
  trails.set(session, { path, pose });
}
