// The viewpoint: it circles the room, and keeps all of it in view until the user takes over.

import { along, axesOf, dot, plus } from "./maths.js";

const FOCAL = 1.9; // in heights of the canvas
const MARGIN = 1.05;
const EASE_MS = 160;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Orbit {
  #surface;
  #azimuth = 0.68;
  #elevation = 0.62;
  #target = [0, 0, 0];
  #distance = 10;
  #isFitting = true;
  #lastFit = -Infinity;

  constructor(surface, onChange) {
    this.#surface = surface;
    const pointers = new Map();
    surface.onpointerdown = (event) => {
      surface.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, event);
    };
    surface.onlostpointercapture = (event) => pointers.delete(event.pointerId);
    surface.onpointermove = (event) => {
      const before = pointers.get(event.pointerId);
      if (!before) return;
      pointers.set(event.pointerId, event);
      this.#drag(before, event, [...pointers.values()].find((other) => other !== event));
      onChange();
    };
    surface.onwheel = (event) => {
      event.preventDefault();
      this.#zoom(Math.exp(clamp(event.deltaY, -120, 120) / 700));
      onChange();
    };
    surface.oncontextmenu = (event) => event.preventDefault();
  }

  /** The view's right, up and backward directions in the room. */
  get #axes() {
    const [sin, cos] = [Math.sin(this.#azimuth), Math.cos(this.#azimuth)];
    const [rise, run] = [Math.sin(this.#elevation), Math.cos(this.#elevation)];
    return [[cos, sin, 0], [-sin * rise, cos * rise, run], [sin * run, -cos * run, rise]];
  }

  get camera() {
    const [axes, distance] = [this.#axes, this.#distance];
    const focal = FOCAL * this.#surface.clientHeight;
    return { axes, distance, focal, eye: plus(this.#target, axes[2], distance) };
  }

  refit() {
    this.#isFitting = true;
  }

  /** Move towards the view that holds this box. Returns whether there is further to go. */
  fit({ middle, half, yaw }, now) {
    if (!this.#isFitting) return false;
    const [right, up, back] = this.#axes;
    const aspect = this.#surface.clientWidth / this.#surface.clientHeight || 1;
    // The near corner's top is cut away, so the middle of what shows lies low.
    const target = plus(middle, [0, 0, half[2]], -0.28);
    let distance = 2;
    for (let corner = 0; corner < 8; corner++) {
      const lengths = half.map((length, axis) => ((corner >> axis) & 1 ? length : -length));
      const offset = plus(along(middle, axesOf(yaw), lengths), target, -1);
      const off = Math.max(Math.abs(dot(offset, right)) / aspect, Math.abs(dot(offset, up)));
      distance = Math.max(distance, dot(offset, back) + 2 * FOCAL * MARGIN * off);
    }
    const share = 1 - Math.exp((this.#lastFit - now) / EASE_MS);
    const way = plus(target, this.#target, -1);
    this.#lastFit = now;
    this.#target = plus(this.#target, way, share);
    const remaining = (1 - share) * Math.hypot(...way, distance - this.#distance);
    this.#distance += share * (distance - this.#distance);
    return remaining > 0.002 * distance;
  }

  #drag(before, now, otherFinger) {
    const [dx, dy] = [now.clientX - before.clientX, now.clientY - before.clientY];
    if (otherFinger) {
      const gap = (at) => Math.hypot(at.clientX - otherFinger.clientX, at.clientY - otherFinger.clientY);
      this.#zoom((gap(before) + 1) / (gap(now) + 1));
      this.#pan(dx / 2, dy / 2);
    } else if (now.shiftKey || now.buttons > 1) {
      this.#pan(dx, dy);
    } else {
      this.#azimuth -= dx / 180;
      this.#elevation = clamp(this.#elevation + dy / 180, 0.02, Math.PI / 2);
    }
  }

  #zoom(factor) {
    this.#isFitting = false;
    this.#distance = clamp(this.#distance * factor, 0.5, 2000);
  }

  #pan(dx, dy) {
    const { axes, distance, focal } = this.camera;
    this.#isFitting = false;
    this.#target = along(this.#target, axes, [(-dx * distance) / focal, (dy * distance) / focal, 0]);
  }
}
