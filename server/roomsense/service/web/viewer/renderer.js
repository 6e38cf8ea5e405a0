// Draws voxels with WebGL 2.

import { context, COVERING_TRIANGLE, program, Target, texture } from "../common/gl.js";
import { axesOf } from "./maths.js";
import { FINISH_FRAGMENT, HIDDEN, SHELL, SOLID, TILE_FRAGMENT, TILE_VERTEX } from "./shaders.js";
import { NO_LABEL } from "./voxels.js";

// What a cutaway removes on the near side: walls, and what is set in them or hangs on them.
export const SHELL_NAMES = /^(wall|door|window|curtain|blinds|picture|mirror|whiteboard|board|column)$/;
const LEAST_CEILING_HEIGHT = 1.9;
const PIXELS = 2_500_000;

export class Renderer {
  #gl;
  #tiles;
  #finish;
  #target;
  #palette;
  #layout;
  #columns;

  constructor(canvas) {
    const gl = (this.#gl = context(canvas, { alpha: false, depth: false }));
    this.#tiles = program(gl, TILE_VERTEX, TILE_FRAGMENT);
    this.#finish = program(gl, COVERING_TRIANGLE, FINISH_FRAGMENT);
    this.#target = new Target(gl, [
      [gl.COLOR_ATTACHMENT0, gl.RGBA8],
      [gl.DEPTH_ATTACHMENT, gl.DEPTH_COMPONENT24],
    ]);
    this.#palette = texture(gl, gl.RGBA8, 256, 1);
    gl.bindVertexArray((this.#layout = gl.createVertexArray()));
    const layouts = [["points", 3, gl.FLOAT], ["looks", 4, gl.UNSIGNED_BYTE]];
    this.#columns = layouts.map(([name, width, type], index) => {
      const buffer = gl.createBuffer();
      gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
      gl.enableVertexAttribArray(index);
      gl.vertexAttribPointer(index, width, type, false, 0, 0);
      return { name, width, buffer, uploaded: null };
    });
  }

  /** `shown` has `hidden`, a set of class names; `cutaway`; and `height`, a share of the room's. */
  draw(voxels, extent, camera, shown) {
    const gl = this.#gl;
    const { canvas } = gl;
    // Tiles have hard edges, so they are drawn finer than the screen where that is cheap.
    const area = canvas.clientWidth * canvas.clientHeight;
    if (!area) return;
    const scale = Math.max(1, Math.min(2, Math.sqrt(PIXELS / area)));
    const viewport = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.ceil(side * scale));
    if (canvas.width !== viewport[0] || canvas.height !== viewport[1]) {
      [canvas.width, canvas.height] = viewport;
    }
    const uniforms = {
      turn: camera.axes.flat(),
      eye: camera.eye,
      focal: camera.focal * scale,
      far: 1000 + 20 * camera.distance,
      middle: extent.middle,
      halves: extent.half,
      walls: axesOf(extent.yaw).flat(),
      top: topOf(extent, shown),
      size: voxels.size,
      viewport,
      palette: 0,
      colors: 1,
      depths: 2,
    };

    this.#upload(voxels);
    this.#target.bind(...viewport);
    gl.bindTexture(gl.TEXTURE_2D, this.#palette);
    const palette = paletteOf(voxels.classes, shown);
    gl.texSubImage2D(gl.TEXTURE_2D, 0, 0, 0, 256, 1, gl.RGBA, gl.UNSIGNED_BYTE, palette);
    gl.clearColor(0, 0, 0, NO_LABEL / 255);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.enable(gl.DEPTH_TEST);
    gl.bindVertexArray(this.#layout);
    this.#tiles(uniforms);
    gl.drawArrays(gl.POINTS, 0, voxels.end);

    gl.bindFramebuffer(gl.FRAMEBUFFER, null);
    gl.bindVertexArray(null);
    this.#target.textures.forEach((layer, index) => {
      gl.activeTexture(gl.TEXTURE1 + index);
      gl.bindTexture(gl.TEXTURE_2D, layer);
    });
    gl.activeTexture(gl.TEXTURE0);
    this.#finish(uniforms);
    gl.drawArrays(gl.TRIANGLES, 0, 3);
  }

  /** The label drawn at a place on the canvas, in CSS pixels. */
  labelAt(x, y) {
    const { width, height } = this.#target;
    const scale = width / this.#gl.canvas.clientWidth;
    return width ? this.#target.read(x * scale, height - 1 - y * scale, 1, 1)[3] : NO_LABEL;
  }

  #upload(voxels) {
    const gl = this.#gl;
    const [first, end] = voxels.takeChanged();
    for (const column of this.#columns) {
      const values = voxels[column.name];
      gl.bindBuffer(gl.ARRAY_BUFFER, column.buffer);
      if (column.uploaded !== values) {
        gl.bufferData(gl.ARRAY_BUFFER, (column.uploaded = values), gl.DYNAMIC_DRAW);
      } else if (first < end) {
        const part = values.subarray(column.width * first, column.width * end);
        gl.bufferSubData(gl.ARRAY_BUFFER, part.byteOffset, part);
      }
    }
  }
}

/** Cutting below the ceiling also removes its lamps, and those parts of it with a wrong label. */
function topOf({ middle, half, ceiling }, { cutaway, height }) {
  const ground = middle[2] - half[2];
  const chosen = height < 1 ? ground + 0.1 + 2 * half[2] * height : 1e9;
  const isCut = cutaway && ceiling - ground > LEAST_CEILING_HEIGHT;
  return isCut ? Math.min(chosen, ceiling - 0.15) : chosen;
}

function paletteOf(classes, { hidden, cutaway }) {
  const palette = new Uint8Array(4 * 256);
  classes.forEach(({ name, color }, label) => {
    const isHidden = hidden.has(name) || (cutaway && name === "ceiling");
    const kind = isHidden ? HIDDEN : cutaway && SHELL_NAMES.test(name) ? SHELL : SOLID;
    palette.set([...color, kind], 4 * label);
  });
  return palette;
}
