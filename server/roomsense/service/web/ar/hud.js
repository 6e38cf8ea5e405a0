// What is written over the camera's view: the state, the legend, and the class in the middle.

import { byId, element, swatch } from "../common/dom.js";

const LEAST_SHARE = 0.005;

export function showStatus(text, isAlarm = true) {
  byId("status").textContent = text;
  byId("status").classList.toggle("alarm", isAlarm);
}

export function showAnswer({ width, height }, answer, roundTripMs, { classes, budget_ms }) {
  const [server, trip] = [answer.timing.total, roundTripMs].map(Math.round);
  showStatus(`Server ${server} of ${budget_ms} ms · round trip ${trip} ms`, answer.over_budget);

  const counts = new Uint32Array(256);
  for (const label of answer.labels) counts[label]++;
  const seen = classes.filter((_, label) => counts[label] > LEAST_SHARE * answer.labels.length);
  const chip = ({ name, color }) => element("li", { className: "chip" }, swatch(color), name);
  byId("legend").replaceChildren(...seen.map(chip));

  const aimed = classes[answer.labels[(height >> 1) * width + (width >> 1)]];
  Object.assign(byId("aim"), { hidden: !aimed, textContent: aimed?.name });
}
