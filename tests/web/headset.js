// An emulated Quest in a captured room. It runs before the page's own scripts, after iwer's.
/* global IWER, IWER_SEM */

globalThis.emulate = (model, room) => {
  const device = new IWER.XRDevice(IWER[model]);
  device.installRuntime({ forceInstall: true });
  device.installSEM(IWER_SEM.SyntheticEnvironmentModule);
  device.sem.loadEnvironment(room);
  device.sem.render = () => {}; // The passthrough picture is slow without a GPU.
  device.fovy = 1.1;
  globalThis.look = (yaw, pitch) => {
    const [a, b, c, d] = [Math.sin(yaw / 2), Math.cos(yaw / 2), Math.sin(pitch / 2), Math.cos(pitch / 2)];
    device.quaternion.set(b * c, a * d, -a * c, b * d);
  };
  globalThis.device = device;
};

/** The emulator takes the first usage that is asked for. A real Quest offers only this one. */
globalThis.keepDepthOnGpu = () => {
  const request = navigator.xr.requestSession.bind(navigator.xr);
  navigator.xr.requestSession = (mode, options) => {
    const usagePreference = options.depthSensing.usagePreference.filter((usage) => usage.startsWith("gpu"));
    return request(mode, { ...options, depthSensing: { usagePreference } });
  };
};

/** As Chrome on an upright phone: 16-bit millimetres, on their side, and wider than the view. */
globalThis.turnDepthBuffer = () => {
  const upright = XRFrame.prototype.getDepthInformation;
  Object.defineProperty(XRSession.prototype, "depthDataFormat", { value: "luminance-alpha" });
  XRFrame.prototype.getDepthInformation = function (view) {
    const info = upright.call(this, view);
    const metres = new Float32Array(info.data);
    const [margin, width, height] = [10, info.height, info.width + 20];
    const turned = new Uint16Array(width * height).fill(777);
    metres.forEach((value, index) => {
      const [column, row] = [index % info.width, Math.floor(index / info.width)];
      turned[(height - 1 - margin - column) * width + row] = value < 65 ? Math.round(1000 * value) : 0;
    });
    const matrix = [0, -info.width / height, 0, 0, 1, 0, 0, 0, 0, 0, 1, 0, 0, 1 - margin / height, 0, 1];
    const normDepthBufferFromNormView = { matrix: new Float32Array(matrix) };
    return { data: turned.buffer, width, height, rawValueToMeters: 0.001, normDepthBufferFromNormView };
  };
};

/** The emulator has no camera. This one sees red at the top left, and blue elsewhere. */
globalThis.addCamera = () => {
  const Binding = XRWebGLBinding;
  Object.defineProperty(XRView.prototype, "camera", { value: { width: 1200, height: 800 } });
  globalThis.XRWebGLBinding = function (session, gl) {
    const texture = gl.createTexture();
    const bottomRowFirst = Array.from({ length: 256 }, (_, index) =>
      index % 16 < 8 && index >= 128 ? [255, 0, 0, 255] : [0, 0, 255, 255]);
    gl.bindTexture(gl.TEXTURE_2D, texture);
    const pixels = new Uint8Array(bottomRowFirst.flat());
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, 16, 16, 0, gl.RGBA, gl.UNSIGNED_BYTE, pixels);
    return Object.assign(new Binding(session, gl), { getCameraImage: () => texture });
  };
};

/** Lets a test cut the page's connection. */
globalThis.WebSocket = class extends WebSocket {
  constructor(url) {
    super(url);
    globalThis.latestSocket = this;
  }
};
