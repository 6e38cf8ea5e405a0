// The little of WebGL 2 that both pages need.

const PREAMBLE = `#version 300 es
precision highp float; precision highp int;
precision highp sampler2D; precision highp sampler2DArray;
`;

/** Three vertices that cover the viewport. `uv` runs from the bottom left. */
export const COVERING_TRIANGLE = `
out vec2 uv;
void main() {
  uv = vec2(gl_VertexID & 1, gl_VertexID >> 1) * 2.0;
  gl_Position = vec4(uv * 2.0 - 1.0, 0, 1);
}`;

export function context(canvas, options) {
  const gl = canvas.getContext("webgl2", { antialias: false, ...options });
  if (!gl) throw new Error("this browser has no WebGL 2");
  return gl;
}

/** Returns a function that selects the program and sets its uniforms by name. */
export function program(gl, vertexSource, fragmentSource) {
  const linked = gl.createProgram();
  const sources = [[gl.VERTEX_SHADER, vertexSource], [gl.FRAGMENT_SHADER, fragmentSource]];
  const shaders = sources.map(([kind, source]) => {
    const shader = gl.createShader(kind);
    gl.shaderSource(shader, PREAMBLE + source);
    gl.compileShader(shader);
    gl.attachShader(linked, shader);
    return shader;
  });
  gl.linkProgram(linked);
  if (!gl.getProgramParameter(linked, gl.LINK_STATUS)) {
    const logs = shaders.map((shader) => gl.getShaderInfoLog(shader));
    throw new Error([gl.getProgramInfoLog(linked), ...logs].join("\n"));
  }
  const setters = {
    [gl.FLOAT]: (place, value) => gl.uniform1f(place, value),
    [gl.FLOAT_VEC2]: (place, value) => gl.uniform2fv(place, value),
    [gl.FLOAT_VEC3]: (place, value) => gl.uniform3fv(place, value),
    [gl.FLOAT_MAT3]: (place, value) => gl.uniformMatrix3fv(place, false, value),
    [gl.FLOAT_MAT4]: (place, value) => gl.uniformMatrix4fv(place, false, value),
  };
  const setInteger = (place, value) => gl.uniform1i(place, value);
  const length = gl.getProgramParameter(linked, gl.ACTIVE_UNIFORMS);
  const uniforms = Array.from({ length }, (_, index) => {
    const { name, type } = gl.getActiveUniform(linked, index);
    return { name, place: gl.getUniformLocation(linked, name), set: setters[type] ?? setInteger };
  });
  return (values) => {
    gl.useProgram(linked);
    for (const { name, place, set } of uniforms) set(place, values[name]);
  };
}

/** An empty texture, left bound to the active unit. */
export function texture(gl, format, width, height) {
  const made = gl.createTexture();
  gl.bindTexture(gl.TEXTURE_2D, made);
  gl.texStorage2D(gl.TEXTURE_2D, 1, format, width, height);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.NEAREST);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MAG_FILTER, gl.NEAREST);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_WRAP_S, gl.CLAMP_TO_EDGE);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_WRAP_T, gl.CLAMP_TO_EDGE);
  return made;
}

/** A framebuffer with a texture for each `[attachment, format]`. */
export class Target {
  textures = [];
  #gl;
  #layers;
  #framebuffer;

  constructor(gl, layers) {
    [this.#gl, this.#layers, this.#framebuffer] = [gl, layers, gl.createFramebuffer()];
  }

  bind(width = this.width, height = this.height) {
    const gl = this.#gl;
    gl.bindFramebuffer(gl.FRAMEBUFFER, this.#framebuffer);
    gl.viewport(0, 0, width, height);
    if (width === this.width && height === this.height) return;
    Object.assign(this, { width, height });
    for (const old of this.textures) gl.deleteTexture(old);
    this.textures = this.#layers.map(([attachment, format]) => {
      const made = texture(gl, format, width, height);
      gl.framebufferTexture2D(gl.FRAMEBUFFER, attachment, gl.TEXTURE_2D, made, 0);
      return made;
    });
  }

  /** RGBA bytes, with the bottom row first. */
  read(x = 0, y = 0, width = this.width, height = this.height) {
    const pixels = new Uint8ClampedArray(4 * width * height);
    this.bind();
    this.#gl.readPixels(x, y, width, height, this.#gl.RGBA, this.#gl.UNSIGNED_BYTE, pixels);
    return pixels;
  }
}
