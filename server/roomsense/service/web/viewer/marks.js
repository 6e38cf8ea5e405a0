// Lines and names over the room, on a 2D canvas: objects' boxes, and each camera with its path.

import { cssColor, freshContext } from "../common/dom.js";
import { along, axesOf, dot, plus } from "./maths.js";

const NEAR = 0.1;
const WHITE = [255, 255, 255];

export class Marks {
  #context;
  #camera;
  #middle;
  #tags = [];

  constructor(canvas, camera) {
    const { context, width, height } = freshContext(canvas);
    [this.#context, this.#camera, this.#middle] = [context, camera, [width / 2, height / 2]];
    context.lineJoin = context.lineCap = "round";
  }

  boxes(objects, classes) {
    // Where names would overlap, the larger object keeps its own.
    const volume = ({ size }) => size[0] * size[1] * size[2];
    for (const object of objects.toSorted((a, b) => volume(b) - volume(a))) {
      this.#box(object, classes[object.label]);
    }
  }

  /** `pose` is the camera's latest, row by row. */
  trail({ path, pose }) {
    this.#stroke([path], cssColor([13, 16, 23], 0.35), 4);
    this.#stroke([path], cssColor(WHITE, 0.9), 1.75);
    const [right, up, back, place] = [0, 1, 2, 3].map((at) => [pose[at], pose[at + 4], pose[at + 8]]);
    const corner = ([x, y]) => along(place, [right, up, back], [0.19 * x, 0.14 * y, -0.3]);
    const frame = [[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]].map(corner);
    const lines = [frame, ...frame.slice(1).map((point) => [place, point])];
    this.#stroke(lines, cssColor([13, 16, 23], 0.5), 4);
    this.#stroke(lines, cssColor(WHITE), 1.75);
  }

  /** Drawn last, so that no line crosses a name. */
  names() {
    const context = this.#context;
    const taken = [];
    for (const { at: [x, y], name, color } of this.#tags) {
      const width = context.measureText(name).width + 26;
      const collides = (other) =>
        Math.abs(other.x - x) < (other.width + width) / 2 && Math.abs(other.y - y) < 20;
      if (taken.some(collides)) continue;
      taken.push({ x, y, width });
      const left = x - width / 2;
      this.#fill(cssColor([13, 16, 23], 0.82), left, y - 10, width, 20, 6);
      this.#fill(cssColor(color), left + 7, y - 4, 8, 8, 2);
      context.fillStyle = cssColor(WHITE);
      context.fillText(name, left + 20, y + 0.5);
    }
  }

  #box({ center, size, yaw }, { name, color }) {
    const axes = axesOf(yaw);
    const at = (signs) => along(center, axes, signs.map((sign, index) => (sign * size[index]) / 2));
    const toEye = plus(this.#camera.eye, center, -1);
    const showsFace = (sign, index) => sign * dot(toEye, axes[index]) > size[index] / 2;
    const [front, behind] = [[], []];
    for (let free = 0; free < 3; free++) {
      for (const sides of [[-1, -1], [-1, 1], [1, -1], [1, 1]]) {
        const edge = [-1, 1].map((end) => at(sides.toSpliced(free, 0, end)));
        (sides.toSpliced(free, 0, 0).some(showsFace) ? front : behind).push(edge);
      }
    }
    const pale = color.map((value) => (value + 2 * 255) / 3);
    this.#stroke(behind, cssColor(pale, 0.18), 1);
    this.#stroke(front, cssColor(pale, 0.85), 1.2);
    const top = this.#project(at([0, 0, 1]));
    if (top) this.#tags.push({ at: [top[0], top[1] - 12], name, color });
  }

  #project(point) {
    const { eye, axes, focal } = this.#camera;
    const [x, y, z] = axes.map((axis) => dot(plus(point, eye, -1), axis));
    return -z > NEAR ? [this.#middle[0] - (focal * x) / z, this.#middle[1] + (focal * y) / z] : null;
  }

  #stroke(lines, strokeStyle, lineWidth) {
    const context = Object.assign(this.#context, { strokeStyle, lineWidth });
    context.beginPath();
    for (const line of lines) {
      line.map((point) => this.#project(point)).forEach((at, index, all) => {
        if (at) context[all[index - 1] ? "lineTo" : "moveTo"](...at);
      });
    }
    context.stroke();
  }

  #fill(fillStyle, ...roundedRectangle) {
    const context = Object.assign(this.#context, { fillStyle });
    context.beginPath();
    context.roundRect(...roundedRectangle);
    context.fill();
  }
}
