// Pages are built from nodes, never from markup, so that a client's text stays text.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const cssColor = (color, alpha = 1) => `rgb(${color.join(" ")} / ${alpha})`;

export function swatch(color) {
  const node = element("i", { className: "swatch" });
  node.style.background = cssColor(color);
  return node;
}

/** Give a canvas the screen's resolution, and a cleared 2D context that takes CSS pixels. */
export function freshContext(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `500 11px ${getComputedStyle(canvas).fontFamily}`;
  context.textBaseline = "middle";
  return { context, width, height };
}
