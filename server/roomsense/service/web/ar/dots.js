// Labels as dots that are fixed in the world, so that they stay put however late they come.

import { program } from "../common/gl.js";
import { unproject } from "./depth.js";

const MOST_DOTS = 5000;

const VERTEX = `
uniform mat4 projection, viewFromWorld;
uniform float size;
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 color;
out vec3 tint;
void main() {
  gl_Position = projection * viewFromWorld * vec4(position, 1);
  gl_PointSize = max(2.0, size);
  tint = color / 255.0;
}`;

const FRAGMENT = `
in vec3 tint;
out vec4 color;
void main() {
  if (length(gl_PointCoord - 0.5) > 0.5) discard;
  color = vec4(tint, 1) * 0.9;
}`;

export class Dots {
  #gl;
  #use;
  #buffer;
  #layout;
  #count = 0;
  #spacing = 0;

  constructor(gl) {
    [this.#gl, this.#use] = [gl, program(gl, VERTEX, FRAGMENT)];
    [this.#buffer, this.#layout] = [gl.createBuffer(), gl.createVertexArray()];
    gl.bindVertexArray(this.#layout);
    gl.bindBuffer(gl.ARRAY_BUFFER, this.#buffer);
    for (const index of [0, 1]) {
      gl.enableVertexAttribArray(index);
      gl.vertexAttribPointer(index, 3, gl.FLOAT, false, 24, 12 * index);
    }
  }

  show(frame, labels, classes) {
    const gl = this.#gl;
    const { width, height, fy } = frame.camera;
    const step = Math.ceil(Math.sqrt(labels.length / MOST_DOTS));
    const dots = [];
    for (let row = step >> 1; row < height; row += step) {
      for (let column = step >> 1; column < width; column += step) {
        const named = classes[labels[row * width + column]];
        if (named) dots.push(...unproject(frame, column, row), ...named.color);
      }
    }
    gl.bindBuffer(gl.ARRAY_BUFFER, this.#buffer);
    gl.bufferData(gl.ARRAY_BUFFER, new Float32Array(dots), gl.STREAM_DRAW);
    [this.#count, this.#spacing] = [dots.length / 6, step / fy];
  }

  clear() {
    this.#count = 0;
  }

  draw(layer, views) {
    const gl = this.#gl;
    gl.bindFramebuffer(gl.FRAMEBUFFER, layer.framebuffer);
    gl.bindVertexArray(this.#layout);
    for (const view of views) {
      const { x, y, width, height } = layer.getViewport(view);
      gl.viewport(x, y, width, height);
      this.#use({
        projection: view.projectionMatrix,
        viewFromWorld: view.transform.inverse.matrix,
        size: (0.55 * this.#spacing * view.projectionMatrix[5] * height) / 2,
      });
      gl.drawArrays(gl.POINTS, 0, this.#count);
    }
  }
}
