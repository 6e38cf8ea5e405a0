// Reads the browser's own textures: the camera's image, and depth where it stays on the GPU.

import { COVERING_TRIANGLE, program, Target } from "../common/gl.js";

const IMAGE_SIDE = 480;
const JPEG_QUALITY = 0.8;

// Both shaders draw upside down, so that the top row is read back first.
const IMAGE = `
uniform sampler2D image;
uniform vec2 pixel;
in vec2 uv;
out vec4 color;
void main() {
  vec3 sum = vec3(0);
  for (int i = 0; i < 4; i++) {
    sum += texture(image, vec2(uv.x, 1.0 - uv.y) + pixel * (vec2(i & 1, i >> 1) - 0.5) / 2.0).rgb;
  }
  color = vec4(sum / 4.0, 1);
}`;

// Meta's browser gives a depth buffer of OpenGL's kind, with its far plane at infinity.
const DEPTH = `
uniform sampler2DArray buffers;
uniform mat4 bufferFromView;
uniform float layer, near;
in vec2 uv;
out vec4 color;
void main() {
  vec2 place = (bufferFromView * vec4(uv.x, 1.0 - uv.y, 0, 1)).xy;
  float raw = texture(buffers, vec3(place, layer)).r;
  float millimetres = round(1000.0 * near / max(1.0 - raw, 1e-9));
  bool known = raw > 0.0 && millimetres <= 65535.0 && place == clamp(place, 0.0, 1.0);
  int value = known ? int(millimetres) : 0;
  color = vec4(value & 255, value >> 8, 0, 0) / 255.0;
}`;

export class TextureReader {
  #gl;
  #image;
  #depth;

  constructor(gl) {
    const pass = (shader, kind, filter) => {
      const sampler = gl.createSampler();
      gl.samplerParameteri(sampler, gl.TEXTURE_MIN_FILTER, filter);
      gl.samplerParameteri(sampler, gl.TEXTURE_MAG_FILTER, filter);
      gl.samplerParameteri(sampler, gl.TEXTURE_WRAP_S, gl.CLAMP_TO_EDGE);
      gl.samplerParameteri(sampler, gl.TEXTURE_WRAP_T, gl.CLAMP_TO_EDGE);
      const target = new Target(gl, [[gl.COLOR_ATTACHMENT0, gl.RGBA8]]);
      return { use: program(gl, COVERING_TRIANGLE, shader), kind, sampler, target };
    };
    this.#gl = gl;
    this.#image = pass(IMAGE, gl.TEXTURE_2D, gl.LINEAR);
    this.#depth = pass(DEPTH, gl.TEXTURE_2D_ARRAY, gl.NEAREST);
  }

  /** A JPEG of the texture, and its size. */
  image(texture, camera) {
    const shrink = Math.max(1, camera.width / IMAGE_SIDE, camera.height / IMAGE_SIDE);
    const [width, height] = [camera.width, camera.height].map((side) => Math.round(side / shrink));
    const uniforms = { image: 0, pixel: [1 / width, 1 / height] };
    const pixels = this.#read(this.#image, texture, width, height, uniforms);
    return { width, height, jpeg: encodeJpeg(new ImageData(pixels, width, height)) };
  }

  /** Millimetres on a grid that covers the view. */
  depth(info, [columns, rows]) {
    if (info.textureType !== "texture-array" || !info.depthNear) {
      throw new Error("this device gives depth in a kind of texture that the page cannot read");
    }
    const pixels = this.#read(this.#depth, info.texture, columns, rows, {
      buffers: 0,
      bufferFromView: info.normDepthBufferFromNormView.matrix,
      layer: info.imageIndex,
      near: info.depthNear * info.rawValueToMeters,
    });
    return new Uint16Array(new Uint32Array(pixels.buffer));
  }

  #read({ use, kind, sampler, target }, texture, width, height, uniforms) {
    const gl = this.#gl;
    target.bind(width, height);
    gl.bindVertexArray(null);
    gl.bindTexture(kind, texture);
    gl.bindSampler(0, sampler);
    use(uniforms);
    gl.drawArrays(gl.TRIANGLES, 0, 3);
    return target.read();
  }
}

// OffscreenCanvas.convertToBlob and toBlob wait for idle time, of which an XR session has little.
function encodeJpeg(image) {
  const canvas = document.createElement("canvas");
  Object.assign(canvas, { width: image.width, height: image.height });
  canvas.getContext("2d", { willReadFrequently: true }).putImageData(image, 0, 0);
  const [, base64] = canvas.toDataURL("image/jpeg", JPEG_QUALITY).split(",");
  return Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
}
