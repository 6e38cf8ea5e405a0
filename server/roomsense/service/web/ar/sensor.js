// An XR session's depth and camera, as the protocol's frames.

import { cameraOf, gridFor, resample } from "./depth.js";
import { TextureReader } from "./textures.js";

export class Sensor {
  #session;
  #binding;
  #textures;
  #lastDepth;

  constructor(session, gl) {
    this.#session = session;
    this.#binding = new XRWebGLBinding(session, gl);
    this.#textures = new TextureReader(gl);
  }

  /** A frame, or null if there is no new depth. Call it within the XR frame's callback. */
  read(xrFrame, view, withImage) {
    const isOnCpu = this.#session.depthUsage === "cpu-optimized";
    const info = (isOnCpu ? xrFrame : this.#binding).getDepthInformation(view);
    if (!info || info.isValid === false) return null;
    const grid = gridFor(info);
    const depth = isOnCpu
      ? resample(info, this.#session.depthDataFormat, grid)
      : this.#textures.depth(info, grid);
    // Chrome repeats its last buffer until it has another. With a newer pose it would smear the room.
    const last = this.#lastDepth;
    this.#lastDepth = depth;
    if (!depth.some(Boolean) || depth.every((value, index) => value === last?.[index])) return null;
    const lens = {
      projectionMatrix: info.projectionMatrix ?? view.projectionMatrix,
      transform: info.transform ?? view.transform,
    };
    return { camera: cameraOf(lens, ...grid), depth, ...(withImage && this.#color(view)) };
  }

  #color(view) {
    const texture = view.camera && this.#binding.getCameraImage(view.camera);
    if (!texture) return {};
    const { width, height, jpeg } = this.#textures.image(texture, view.camera);
    return { image: jpeg, image_camera: cameraOf(view, width, height) };
  }
}
