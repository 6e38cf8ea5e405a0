// Each frame's time as a stack of its stages, against the budget.

import { byId, cssColor, element, freshContext, swatch } from "../common/dom.js";
import { quantile } from "./maths.js";

const FRAMES = 240;
const COLORS = [
  [120, 130, 156], [86, 180, 233], [64, 205, 170], [132, 128, 245], [240, 178, 82], [232, 128, 184],
];
const [PANEL, QUIET, ALARM] = [[20, 24, 34], [146, 156, 178], [255, 128, 120]];
const [GUTTER, HEADROOM] = [26, 8];

const colorOf = (stage) => COLORS[stage % COLORS.length];

export class Latency {
  #frames = [];
  #budget = 0;

  constructor() {
    new ResizeObserver(() => this.#drawChart()).observe(byId("chart"));
  }

  clear() {
    this.#frames = [];
    byId("latency").hidden = true;
  }

  add(frames) {
    this.#frames = [...this.#frames, ...frames].slice(-FRAMES);
    this.#budget = frames.at(-1).budget_ms;
    byId("latency").hidden = false;
    const times = (stage) => this.#frames.map(({ timing }) => timing[stage]);
    const totals = times("total");
    byId("p50").textContent = `${quantile(totals, 0.5).toFixed(1)} ms`;
    byId("p95").textContent = `${quantile(totals, 0.95).toFixed(1)} ms`;
    const percent = (test) => `${Math.round((100 * this.#frames.filter(test).length) / totals.length)}%`;
    byId("late").textContent = this.#budget ? percent((frame) => frame.over_budget) : "–";
    byId("recalled").textContent = percent((frame) => frame.source === "memory");
    const keys = this.#stages.map((stage, index) => {
      const mean = times(stage).reduce((sum, ms) => sum + ms) / totals.length;
      const value = element("span", { className: "quiet" }, mean.toFixed(1));
      return element("li", { title: "mean milliseconds" }, swatch(colorOf(index)), stage, value);
    });
    byId("stages").replaceChildren(...keys);
    this.#drawChart();
  }

  get #stages() {
    return Object.keys(this.#frames[0].timing).filter((stage) => stage !== "total");
  }

  #drawChart() {
    if (!this.#frames.length) return;
    const { context, width, height } = freshContext(byId("chart"));
    const totals = this.#frames.map(({ timing }) => timing.total);
    const most = 1.2 * Math.max(this.#budget, quantile(totals, 0.98), 1);
    const yOf = (ms) => height - HEADROOM - (ms / most) * (height - HEADROOM);

    const rule = (ms, color) => {
      context.fillStyle = color;
      context.fillRect(GUTTER, Math.round(yOf(ms)), width, 1);
    };
    const decade = 10 ** Math.floor(Math.log10(most / 2));
    const tick = [1, 2, 5].map((times) => times * decade).findLast((step) => step <= most / 2);
    for (let ms = 0; yOf(ms) > HEADROOM; ms += tick) {
      rule(ms, cssColor(QUIET, 0.16));
      context.fillStyle = cssColor(QUIET);
      context.fillText(`${+ms.toFixed(1)}`, 0, yOf(ms));
    }

    const pitch = (width - GUTTER) / FRAMES;
    const stages = this.#stages;
    this.#frames.forEach(({ timing }, index) => {
      const x = width - (this.#frames.length - index) * pitch;
      let below = 0;
      stages.forEach((stage, order) => {
        context.fillStyle = cssColor(colorOf(order));
        context.fillRect(x, yOf(below), 0.78 * pitch, yOf(below + timing[stage]) - yOf(below));
        below += timing[stage];
      });
    });

    if (!this.#budget) return;
    rule(this.#budget, cssColor(ALARM));
    const words = [`budget ${this.#budget} ms`, width - 2, yOf(this.#budget) - 9];
    Object.assign(context, { textAlign: "right", lineWidth: 5, lineJoin: "round" });
    context.strokeStyle = cssColor(PANEL);
    context.strokeText(...words);
    context.fillText(...words);
  }
}
