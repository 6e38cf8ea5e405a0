// The 3D view with its tools and legend. It draws only when something has changed.

import { byId, element, swatch } from "../common/dom.js";
import { extentOf } from "./extent.js";
import { Marks } from "./marks.js";
import { axesOf, dot, plus } from "./maths.js";
import { Orbit } from "./orbit.js";
import { Renderer, SHELL_NAMES } from "./renderer.js";
import { Voxels } from "./voxels.js";

export class Stage {
  #renderer = new Renderer(byId("room"));
  #orbit = new Orbit(byId("marks"), () => this.#redraw());
  #hidden = new Set();
  #isDue = false;
  #model;
  #extent;
  #rows;

  constructor() {
    const redraw = () => this.#redraw();
    new ResizeObserver(redraw).observe(byId("stage"));
    byId("tools").oninput = redraw;
    byId("fit").onclick = () => {
      this.#orbit.refit();
      redraw();
    };
    for (const type of ["pointermove", "pointerup"]) {
      byId("marks").addEventListener(type, (event) => this.#point(event));
    }
    byId("marks").onmouseleave = () => (byId("pointed").hidden = true);
    // A phone drops the context of a tab in the background, and restores it only if this is said.
    byId("room").addEventListener("webglcontextlost", (event) => event.preventDefault());
    byId("room").addEventListener("webglcontextrestored", () => {
      this.#renderer = new Renderer(byId("room"));
      redraw();
    });
    this.clear();
  }

  clear() {
    this.show({ voxels: new Voxels(1, []) });
  }

  /** `model` has `voxels`, and may have `objects` and `trails`. Call `refresh` when they change. */
  show(model) {
    this.#model = model;
    this.#rows = model.voxels.classes.map((named) => this.#row(named));
    byId("legend").replaceChildren(...this.#rows);
    this.#orbit.refit();
    this.refresh();
  }

  refresh() {
    const { voxels, objects = [] } = this.#model;
    const { count, counts } = voxels;
    this.#extent = extentOf(voxels);
    this.#rows.forEach((row, label) => {
      const percent = (100 * counts[label]) / count;
      row.hidden = !counts[label];
      row.querySelector("small").textContent = percent < 1 ? "<1%" : `${percent.toFixed(0)}%`;
    });
    byId("classes").hidden = !count;
    const facts = [counted(count, "voxel"), counted(objects.length, "object")];
    byId("facts").textContent = facts.filter(Boolean).join(" · ");
    this.#redraw();
  }

  #row({ name, color }) {
    const box = element("input", { type: "checkbox", checked: !this.#hidden.has(name) });
    box.oninput = () => {
      this.#hidden[box.checked ? "delete" : "add"](name);
      this.#redraw();
    };
    const share = element("small", { className: "quiet" });
    return element("li", {}, element("label", {}, box, swatch(color), element("span", {}, name), share));
  }

  #point({ offsetX, offsetY, buttons }) {
    const named = !buttons && this.#model.voxels.classes[this.#renderer.labelAt(offsetX, offsetY)];
    Object.assign(byId("pointed"), { hidden: !named, textContent: named?.name });
    Object.assign(byId("pointed").style, { left: `${offsetX}px`, top: `${offsetY}px` });
  }

  #redraw() {
    if (this.#isDue) return;
    this.#isDue = true;
    byId("stage").ariaBusy = true;
    requestAnimationFrame((now) => {
      this.#isDue = false;
      if (this.#orbit.fit(this.#extent, now)) this.#redraw();
      this.#draw();
      byId("stage").ariaBusy = this.#isDue;
    });
  }

  #draw() {
    const { voxels, objects = [], trails = new Map() } = this.#model;
    const { camera } = this.#orbit;
    const hidden = this.#hidden;
    const shown = { hidden, cutaway: byId("cutaway").checked, height: byId("height").valueAsNumber };
    this.#renderer.draw(voxels, this.#extent, camera, shown);
    const marks = new Marks(byId("marks"), camera);
    const isCut = (object) => shown.cutaway && isInNearWall(object, this.#extent.middle, camera.eye);
    const visible = objects.filter((object) => !hidden.has(object.name) && !isCut(object));
    if (byId("boxes").checked) marks.boxes(visible, voxels.classes);
    if (byId("path").checked) for (const trail of trails.values()) marks.trail(trail);
    marks.names();
  }
}

function isInNearWall({ name, center, size, yaw }, middle, eye) {
  const normal = axesOf(yaw)[size[0] < size[1] ? 0 : 1];
  const side = (point) => dot(plus(point, center, -1), normal);
  return SHELL_NAMES.test(name) && side(middle) * side(eye) < 0;
}

function counted(count, noun) {
  return count && `${count.toLocaleString("en")} ${noun}${count > 1 ? "s" : ""}`;
}
